#include "families/loader.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/string_util.h"
#include "base/system.h"
#include "families/matrix_formats.h"
#include "families/tensor_names.h"
#include "model/positions.h"

namespace clearhead {
namespace {

bool same_values(const StoredTensor& a, const StoredTensor& b) {
  constexpr size_t kRun = 65536;
  if (&a == &b) return true;
  std::vector<float> from_a(kRun);
  std::vector<float> from_b(kRun);
  for (uint64_t at = 0; at < a.elements; at += kRun) {
    const size_t count = std::min<uint64_t>(kRun, a.elements - at);
    a.read(at, count, from_a.data());
    b.read(at, count, from_b.data());
    if (from_a != from_b) return false;
  }
  return true;
}

MatrixSource sinusoid_source(const Spec& spec) {
  return {.outputs = spec.context,
          .inputs = spec.width,
          .lookup_only = true,
          .read =
              [&spec](int first, int count, float* into) {
                for (int row = first; row < first + count; ++row, into += spec.width) {
                  write_sinusoids(row, spec.positions.pairing, {into, into + spec.width});
                }
              },
          .exact = true};
}

class Loader {
 public:
  Loader(const Blueprint& blueprint, const TensorIndex& tensors, const std::string& source)
      : blueprint_(blueprint), tensors_(tensors), source_(source) {}

  /// Sentence embedders often keep the name of a masked-token class, but none of its head.
  [[nodiscard]] bool lacks_head() const {
    const auto is_stored = [&](const Binding& binding) {
      return find(binding.name + ".weight") != nullptr;
    };
    const HeadKind kind = blueprint_.spec.head.kind;
    if (kind == HeadKind::none || (kind == HeadKind::next_token && blueprint_.tied)) return false;
    return std::ranges::none_of(blueprint_.head, [&](const Binding& binding) {
      // A masked-token head's last matrix may be the embedding table.
      return (binding.role == Role::head) != (kind == HeadKind::masked_token) && is_stored(binding);
    });
  }

  [[nodiscard]] std::vector<Parts> locate(const std::vector<Slot>& slots) const {
    std::vector<Parts> found;
    for (const Slot& slot : slots) {
      Parts& parts = found.emplace_back();
      for (const Wanted& wanted : slot.parts) {
        if (!is_optional(slot) || find(wanted.name) != nullptr) parts.push_back(&require(wanted));
      }
    }
    return found;
  }

  [[nodiscard]] std::vector<Slot> stored_slots(Weights& weights) const {
    std::vector<Slot> slots = plan_weights(blueprint_, weights);
    (void)share_tokens(slots);
    const std::vector<Parts> found = locate(slots);
    for (size_t i = 0; i < slots.size(); ++i) {
      slots[i].parts.resize(found[i].size());
      for (size_t j = 0; j < found[i].size(); ++j) slots[i].parts[j].name = found[i][j]->name;
    }
    std::erase_if(slots, [](const Slot& slot) { return slot.parts.empty(); });
    return slots;
  }

  Transformer load(std::shared_ptr<const Backend> backend, std::function<void()> heartbeat,
                   Dtype dtype) {
    Weights weights;
    std::vector<Slot> slots = plan_weights(blueprint_, weights);
    const std::vector<Matrix*> sharers = share_tokens(slots);
    const std::vector<Parts> found = locate(slots);
    if (!found[0][0]->format) require_room(count_elements(slots), dtype, source_);

    Arena storage = backend->make_arena();
    for (size_t i = 0; i < slots.size(); ++i) {
      if (slots[i].matrix != nullptr || found[i].empty()) continue;
      *slots[i].vector = upload(read_vector(slots[i], found[i]), *backend, storage);
    }
    for (size_t i = 0; i < slots.size(); ++i) {
      if (slots[i].matrix == nullptr) continue;
      if (heartbeat) heartbeat();
      const MatrixSource source =
          found[i].empty() ? sinusoid_source(blueprint_.spec)
                           : source_in_format(slots[i], found[i], blueprint_.spec, dtype, *backend);
      *slots[i].matrix = backend->pack(source, storage);
    }
    for (Matrix* matrix : sharers) *matrix = weights.stack.tokens;
    return Transformer(blueprint_.spec, std::move(weights), std::move(storage), std::move(backend))
        .with_heartbeat(std::move(heartbeat));
  }

  [[nodiscard]] const StoredTensor* find(const std::string& name) const {
    std::vector<std::string> names = {name};
    for (const auto& [from, to] : blueprint_.aliases) names.push_back(replace_all(name, from, to));
    for (const std::string& bare : names) {
      for (const std::string& candidate :
           {blueprint_.prefix + bare, bare, blueprint_.other_prefix + bare}) {
        if (const auto found = tensors_.find(candidate); found != tensors_.end())
          return &found->second;
      }
    }
    return nullptr;
  }

 private:
  [[nodiscard]] bool is_optional(const Slot& slot) const {
    return slot.layout == Layout::buffer ||
           (slot.role == Role::positions &&
            blueprint_.spec.positions.kind == PositionKind::sinusoidal);
  }

  [[nodiscard]] const StoredTensor& require(const Wanted& wanted) const {
    const StoredTensor* tensor = find(wanted.name);
    const char* settings = blueprint_.from_gguf ? "metadata" : "config.json";
    if (tensor == nullptr) {
      fail(ErrorKind::bad_file, "{} lacks the tensor {}, of shape {}, that its {} implies", source_,
           wanted.name, format_shape(wanted.shape), settings);
    }
    if (tensor->shape != wanted.shape) {
      fail(ErrorKind::bad_file, "{}: tensor {} has shape {}, but {} implies {}", source_,
           tensor->name, format_shape(tensor->shape), settings, format_shape(wanted.shape));
    }
    tensor->require_floats();
    return *tensor;
  }

  /// A tied head and an encoder's tokens share the first slot's matrix, unless the file holds
  /// matrices that differ. Removes the slots that share it, and returns where they point.
  std::vector<Matrix*> share_tokens(std::vector<Slot>& slots) const {
    std::vector<Matrix*> sharers;
    for (size_t i = slots.size() - 1; i > 0; --i) {
      const Slot& slot = slots[i];
      if (slot.role != Role::tokens && !is_tied_head(blueprint_, slot)) continue;
      Slot& tokens = slots[0];
      if (find(slot.parts[0].name) != nullptr) {
        if (find(tokens.parts[0].name) == nullptr) tokens.parts = slot.parts;
        if (!same_values(require(tokens.parts[0]), require(slot.parts[0]))) continue;
      }
      tokens.lookup_only = tokens.lookup_only && slot.lookup_only;
      if (slot.role == Role::head) tokens.reads = slot.reads;
      sharers.push_back(slot.matrix);
      slots.erase(slots.begin() + static_cast<std::ptrdiff_t>(i));
    }
    return sharers;
  }

  const Blueprint& blueprint_;
  const TensorIndex& tensors_;
  const std::string& source_;
};

}  // namespace

void require_room(double weights, Dtype dtype, const std::string& source) {
  std::string advice = "no `dtype` makes it fit, so choose a smaller model";
  const double available = free_memory();
  for (const char* name : {"int4", "int8", "bf16"}) {
    const double bytes = bytes_per_weight(parse_dtype(name)) * weights;
    if (bytes <= available)
      advice = fmt::format("with `dtype={}` it would take {}", name, format_bytes(bytes));
  }
  require_memory(bytes_per_weight(dtype) * weights, source, advice);
}

void reconcile(Blueprint& blueprint, TensorIndex& tensors, const std::string& source) {
  refuse_adapter_tensors(tensors, source);
  remove_wrapper_names(tensors, source);
  if (blueprint.from_gguf) {  // Its tensors alone show some parts of a model, such as biases.
    if (const TensorIndex unused = unused_tensors(blueprint, tensors); !unused.empty()) {
      fail(ErrorKind::unsupported,
           "{} has the tensor {}, which clearhead would not use; try the model that it was made "
           "from",
           source, quote(unused.begin()->first));
    }
  }
  const Loader loader(blueprint, tensors, source);
  Weights weights;
  const std::vector<Slot> slots = plan_weights(blueprint, weights);
  const auto is_layer = [](const Slot& slot) { return slot.role == Role::attention_output; };
  const std::string& landmark = std::ranges::find_if(slots, is_layer)->parts[0].name;
  if (loader.find(landmark) == nullptr) remove_outer_name(tensors, blueprint.prefix, landmark);
  for (int layer = 0; layer < blueprint.spec.stack.depth() && !blueprint.stacked_experts.empty();
       ++layer) {
    const std::string name =
        replace_all(blueprint.stacked_experts[0].name, "{}", std::to_string(layer));
    if (loader.find(name + ".weight") != nullptr)
      blueprint.rebind(std::exchange(blueprint.stacked_experts, {}));
  }
  if (!loader.lacks_head()) return;
  const auto head = std::ranges::find(blueprint.head, Role::head, &Binding::role);
  if (blueprint.spec.head.kind != HeadKind::masked_token)
    blueprint.headless = fmt::format("was saved without its head, {}.weight", head->name);
  blueprint.spec.head = {};
}

void check_tensors(const Blueprint& blueprint, const TensorIndex& tensors,
                   const std::string& source) {
  Weights weights;
  (void)Loader(blueprint, tensors, source).stored_slots(weights);
}

std::vector<Slot> stored_slots(const Blueprint& blueprint, const TensorIndex& tensors,
                               Weights& weights) {
  return Loader(blueprint, tensors, blueprint.spec.family).stored_slots(weights);
}

Transformer load_transformer(const Blueprint& blueprint, const TensorIndex& tensors,
                             const std::string& source, std::shared_ptr<const Backend> backend,
                             std::function<void()> heartbeat, std::optional<Dtype> dtype) {
  const Dtype chosen = dtype.value_or(backend->dtype());
  return Loader(blueprint, tensors, source).load(std::move(backend), std::move(heartbeat), chosen);
}

TensorIndex unused_tensors(const Blueprint& blueprint, const TensorIndex& tensors) {
  TensorIndex unused = tensors;
  const Loader loader(blueprint, unused, blueprint.spec.family);
  Weights weights;
  for (const Slot& slot : plan_weights(blueprint, weights)) {
    for (const Wanted& part : slot.parts) {
      while (const StoredTensor* tensor = loader.find(part.name)) {
        std::erase_if(unused, [&](const auto& entry) { return &entry.second == tensor; });
      }
    }
  }
  std::erase_if(unused, [](const auto& entry) { return is_buffer(entry.second); });
  return unused;
}

bool is_buffer(const StoredTensor& tensor) {
  const bool is_mask = tensor.name.ends_with("masked_bias") ||
                       (tensor.name.ends_with(".bias") && tensor.shape.size() == 4);
  return is_mask || tensor.dtype.find('F') == std::string::npos;
}

}  // namespace clearhead
