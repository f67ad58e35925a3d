#include "families/plan.h"

#include <algorithm>

#include "base/error.h"
#include "base/string_util.h"

namespace clearhead {
namespace {

using Part = ListedWeight::Part;

/// Gives each weight that the Spec calls for its tensors, under the family's names.
class Planner {
 public:
  explicit Planner(const Blueprint& blueprint) : blueprint_(blueprint) {}

  std::vector<Slot> plan(Weights& weights) && {
    const std::vector<ListedWeight> listed = list_weights(blueprint_.spec, weights);
    // Training sums gradients in the order of the slots, so that order is fixed.
    for (const Bindings* bindings : {&blueprint_.stack, &blueprint_.encoder, &blueprint_.head}) {
      bindings_ = bindings;
      for (const ListedWeight& weight : listed) {
        if (&bindings_for(weight) == bindings) add(weight);
      }
    }
    const Binding* bias = find(Role::head_bias);
    if (bias != nullptr && blueprint_.spec.head.kind != HeadKind::none) {
      const int outputs = blueprint_.spec.outputs();
      Slot& slot = add_slot(*bias);
      slot.vector = &weights.head.output.bias;
      slot.parts = {tensor(*bias, "", outputs)};
      if (bias->layout == Layout::buffer) slot.parts[0].shape = {1, uint64_t(outputs)};
    }
    return std::move(slots_);
  }

 private:
  [[nodiscard]] const Bindings& bindings_for(const ListedWeight& weight) const {
    if (weight.parts[0].role >= Role::head_hidden) return blueprint_.head;
    return weight.side == Side::encoder ? blueprint_.encoder : blueprint_.stack;
  }

  [[nodiscard]] const Binding* find(Role role) const {
    const auto found = std::ranges::find(*bindings_, role, &Binding::role);
    return found == bindings_->end() ? nullptr : &*found;
  }

  [[nodiscard]] const Binding& binding_of(const Part& part) const {
    if (const Binding* binding = find(part.role)) return *binding;
    fail(ErrorKind::unsupported, "the {} family has no tensor for {}", blueprint_.spec.family,
         part.name);
  }

  /// A vector has no `cols`.
  [[nodiscard]] Wanted tensor(const Binding& binding, const char* suffix, uint64_t rows,
                              uint64_t cols = 0) const {
    const std::string name = replace_all(binding.name, "{}", std::to_string(layer_));
    Wanted wanted{.name = replace_all(name, "{e}", std::to_string(expert_)) + suffix,
                  .shape = {binding.half == Half::both ? rows : 2 * rows},
                  .first_row = binding.half == Half::second ? rows : 0,
                  .rows = rows,
                  .cols = std::max<uint64_t>(cols, 1)};
    if (cols > 0) wanted.shape.push_back(cols);
    if (binding.layout != Layout::stacked) return wanted;
    wanted.first_row += expert_ * wanted.shape[0];
    wanted.shape.insert(wanted.shape.begin(),
                        blueprint_.spec.stack.layers[layer_].mlp.experts.count);
    return wanted;
  }

  Slot& add_slot(const Binding& binding) {
    return slots_.emplace_back(Slot{.role = binding.role,
                                    .layout = binding.layout,
                                    .head_dim = blueprint_.spec.stack.shape.dim});
  }

  void add(ListedWeight weight) {
    layer_ = weight.layer;
    expert_ = weight.expert;
    std::vector<Part>& parts = weight.parts;
    if (parts[0].role == Role::query && find(Role::qkv) != nullptr) {
      parts = {{Role::qkv, "", parts[0].outputs + parts[1].outputs + parts[2].outputs}};
    }
    const bool has_bias = binding_of(parts[0]).bias;
    if (weight.norm != nullptr) {
      add_vector(parts, ".weight", weight.norm->gain);
      if (has_bias) add_vector(parts, ".bias", weight.norm->bias);
    } else if (weight.linear != nullptr) {
      add_matrix(weight, weight.linear->matrix);
      if (has_bias) add_vector(parts, ".bias", weight.linear->bias);
    } else {
      add_matrix(weight, *weight.table);
    }
  }

  void add_vector(const std::vector<Part>& parts, const char* suffix, const float*& target) {
    Slot& slot = add_slot(binding_of(parts[0]));
    slot.vector = &target;
    for (const Part& part : parts)
      slot.parts.push_back(tensor(binding_of(part), suffix, part.outputs));
  }

  void add_matrix(const ListedWeight& weight, Matrix& target) {
    Slot& slot = add_slot(binding_of(weight.parts[0]));
    slot.matrix = &target;
    slot.reads = weight.reads;
    slot.lookup_only = weight.table != nullptr;
    for (const Part& part : weight.parts) {
      const Binding& binding = binding_of(part);
      slot.parts.push_back(binding.layout == Layout::in_out
                               ? tensor(binding, ".weight", weight.inputs, part.outputs)
                               : tensor(binding, ".weight", part.outputs, weight.inputs));
    }
  }

  const Blueprint& blueprint_;
  const Bindings* bindings_ = nullptr;
  int layer_ = 0;
  int expert_ = 0;
  std::vector<Slot> slots_;
};

}  // namespace

std::vector<Slot> plan_weights(const Blueprint& blueprint, Weights& weights) {
  return Planner(blueprint).plan(weights);
}

bool is_tied_head(const Blueprint& blueprint, const Slot& slot) {
  return blueprint.tied && slot.role == Role::head && slot.matrix != nullptr &&
         blueprint.spec.head.labels.empty();
}

double count_elements(const std::vector<Slot>& slots) {
  double count = 0;
  for (const Slot& slot : slots) {
    for (const Wanted& part : slot.parts) count += static_cast<double>(part.rows * part.cols);
  }
  return count;
}

uint64_t count_parameters(const Blueprint& blueprint) {
  Weights weights;
  std::vector<Slot> slots = plan_weights(blueprint, weights);
  std::erase_if(slots, [&](const Slot& slot) {
    return is_tied_head(blueprint, slot) || slot.matrix == &weights.encoder.tokens;
  });
  return static_cast<uint64_t>(count_elements(slots));
}

}  // namespace clearhead
