#include "families/loader.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/system.h"
#include "families/plan.h"

namespace clearhead {
namespace {

using Parts = std::vector<const StoredTensor*>;

TensorIndex open_shards(Repository& repository, const std::string& index_path) {
  const Json weight_map = Json::load(index_path)["weight_map"];
  std::set<std::string> files;
  weight_map.for_each_member(
      [&](const std::string& /*tensor*/, const Json& file) { files.insert(file.as_string()); });
  TensorIndex tensors;
  for (const std::string& file : files) {
    TensorIndex shard = open_safetensors(repository.require(file));
    // A tensor that two shards hold is taken from the one that the index names.
    std::erase_if(
        shard, [&](const auto& entry) { return weight_map[entry.first].string_or(file) != file; });
    tensors.merge(shard);
  }
  return tensors;
}

bool same_values(const StoredTensor& a, const StoredTensor& b) {
  constexpr size_t kRun = 65536;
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

class Loader {
 public:
  Loader(const Blueprint& blueprint, const TensorIndex& tensors, const std::string& source)
      : blueprint_(blueprint), tensors_(tensors), source_(source) {}

  Transformer load(std::shared_ptr<const Backend> backend) {
    Weights weights;
    std::vector<Slot> slots = plan_weights(blueprint_, weights);
    const bool shared = blueprint_.tied && tie(slots);
    std::vector<Parts> found;
    double bytes = 0;
    for (const Slot& slot : slots) {
      Parts& parts = found.emplace_back();
      for (const Wanted& wanted : slot.parts) {
        parts.push_back(&require(wanted));
        bytes += sizeof(float) * static_cast<double>(parts.back()->elements);
      }
    }
    require_memory(bytes, source_, "choose a smaller model");

    Arena storage = backend->make_arena();
    for (size_t i = 0; i < slots.size(); ++i) {
      if (slots[i].matrix != nullptr) {
        *slots[i].matrix = backend->pack(matrix_source(slots[i], found[i]), storage);
      } else {
        *slots[i].vector = upload(found[i], *backend, storage);
      }
    }
    if (shared) weights.head.matrix = weights.tokens;
    return {blueprint_.spec, std::move(weights), std::move(storage), std::move(backend)};
  }

 private:
  [[nodiscard]] const StoredTensor* find(const std::string& name) const {
    for (const std::string& candidate : {blueprint_.prefix + name, name}) {
      if (const auto found = tensors_.find(candidate); found != tensors_.end()) {
        return &found->second;
      }
    }
    return nullptr;
  }

  [[nodiscard]] const StoredTensor& require(const Wanted& wanted) const {
    const StoredTensor* tensor = find(wanted.name);
    if (tensor == nullptr) {
      fail(ErrorKind::bad_file, "{} lacks the tensor {}, of shape {}, that its config.json implies",
           source_, wanted.name, format_shape(wanted.shape));
    }
    if (tensor->shape != wanted.shape) {
      fail(ErrorKind::bad_file, "{}: tensor {} has shape {}, but config.json implies {}", source_,
           tensor->name, format_shape(tensor->shape), format_shape(wanted.shape));
    }
    tensor->require_floats();
    return *tensor;
  }

  /// Folds the head's slot into the tokens', unless the file holds two matrices that differ.
  bool tie(std::vector<Slot>& slots) const {
    const auto matrix_of = [&](Role role) {
      return std::ranges::find_if(
          slots, [&](const Slot& slot) { return slot.role == role && slot.matrix != nullptr; });
    };
    const auto tokens = matrix_of(Role::tokens);
    const auto head = matrix_of(Role::head);
    if (head == slots.end()) return false;
    if (find(head->parts[0].name) != nullptr) {
      if (find(tokens->parts[0].name) == nullptr) {
        tokens->parts = head->parts;
      } else if (!same_values(require(tokens->parts[0]), require(head->parts[0]))) {
        return false;
      }
    }
    tokens->lookup_only = false;
    slots.erase(head);
    return true;
  }

  static MatrixSource matrix_source(const Slot& slot, const Parts& parts) {
    const StoredTensor& tensor = *parts[0];
    const bool transposed = slot.layout == Layout::in_out;
    const auto rows = static_cast<int>(tensor.shape[0]);
    const auto cols = static_cast<int>(tensor.shape[1]);
    return {.outputs = transposed ? cols : rows,
            .inputs = transposed ? rows : cols,
            .transposed = transposed,
            .lookup_only = slot.lookup_only,
            .read = [&tensor](int first, int count, float* into) {
              tensor.read(first * tensor.shape[1], count * tensor.shape[1], into);
            }};
  }

  static const float* upload(const Parts& parts, const Backend& backend, Arena& storage) {
    std::vector<float> values = parts[0]->read_all();
    const Tensor target = storage.tensor(1, static_cast<int>(values.size()));
    backend.copy(Tensor::dense(values.data(), 1, target.cols), target);
    return target.data;
  }

  const Blueprint& blueprint_;
  const TensorIndex& tensors_;
  const std::string& source_;
};

}  // namespace

TensorIndex open_weights(Repository& repository) {
  const std::string single = "model.safetensors";
  if (const auto path = repository.find(single)) return open_safetensors(*path);
  if (const auto index = repository.find(single + ".index.json")) {
    return open_shards(repository, *index);
  }
  if (repository.has("pytorch_model.bin") || repository.has("pytorch_model.bin.index.json")) {
    fail(ErrorKind::unsupported,
         "{0} has only pickled weights (pytorch_model.bin), which can run code and are never "
         "opened; save it again as safetensors, or use a converted revision such as {0}@refs/pr/N",
         repository.name());
  }
  return open_safetensors(repository.require(single));
}

Transformer load_transformer(const Blueprint& blueprint, const TensorIndex& tensors,
                             const std::string& source, std::shared_ptr<const Backend> backend) {
  return Loader(blueprint, tensors, source).load(std::move(backend));
}

}  // namespace clearhead
