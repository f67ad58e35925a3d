#include "families/plan.h"

#include <functional>
#include <numeric>

#include "base/string_util.h"

namespace clearhead {
namespace {

class Planner {
 public:
  explicit Planner(const Blueprint& blueprint) : blueprint_(blueprint), spec_(blueprint.spec) {}

  std::vector<Slot> plan(Weights& weights) && {
    table(Role::tokens, weights.tokens, spec_.vocab);
    plan_stack(spec_.stack, weights.stack);
    linear(Role::head, weights.head, spec_.vocab, spec_.width);
    return std::move(slots_);
  }

 private:
  void plan_stack(const StackSpec& stack, StackWeights& weights) {
    const int width = spec_.width;
    const int q_width = stack.shape.heads * stack.shape.dim;
    const int kv_width = stack.shape.kv_heads * stack.shape.dim;
    table(Role::positions, weights.positions, spec_.context);
    weights.blocks.resize(stack.layers.size());
    for (layer_ = 0; layer_ < stack.depth(); ++layer_) {
      BlockWeights& block = weights.blocks[layer_];
      norm(Role::attention_norm, block.attention.norm, width);
      linear(Role::qkv, block.attention.qkv, q_width + 2 * kv_width, width);
      linear(Role::attention_output, block.attention.output, width, q_width);
      norm(Role::mlp_norm, block.mlp.norm, width);
      linear(Role::mlp_up, block.mlp.up, stack.mlp_width, width);
      linear(Role::mlp_down, block.mlp.down, width, stack.mlp_width);
    }
    norm(Role::final_norm, weights.final_norm, width);
  }

  [[nodiscard]] const Binding* find(Role role) const {
    for (const Binding& binding : blueprint_.bindings) {
      if (binding.role == role) return &binding;
    }
    return nullptr;
  }

  [[nodiscard]] Wanted tensor(const Binding& binding, const char* suffix,
                              std::initializer_list<int> shape) const {
    return {replace_all(binding.name, "{}", std::to_string(layer_)) + suffix,
            {shape.begin(), shape.end()}};
  }

  void table(Role role, Matrix& matrix, int rows) {
    const Binding* binding = find(role);
    if (binding == nullptr) return;
    slots_.push_back({.role = role,
                      .parts = {tensor(*binding, ".weight", {rows, spec_.width})},
                      .lookup_only = true,
                      .matrix = &matrix});
  }

  void vector(const Binding& binding, const char* suffix, const float*& target, int size) {
    slots_.push_back(
        {.role = binding.role, .parts = {tensor(binding, suffix, {size})}, .vector = &target});
  }

  void norm(Role role, NormWeights& weights, int size) {
    const Binding* binding = find(role);
    if (binding == nullptr) return;
    vector(*binding, ".weight", weights.gain, size);
    if (binding->bias) vector(*binding, ".bias", weights.bias, size);
  }

  void linear(Role role, LinearWeights& weights, int outputs, int inputs) {
    const Binding* binding = find(role);
    if (binding == nullptr) return;
    slots_.push_back({.role = role,
                      .parts = {binding->layout == Layout::in_out
                                    ? tensor(*binding, ".weight", {inputs, outputs})
                                    : tensor(*binding, ".weight", {outputs, inputs})},
                      .layout = binding->layout,
                      .matrix = &weights.matrix});
    if (binding->bias) vector(*binding, ".bias", weights.bias, outputs);
  }

  const Blueprint& blueprint_;
  const Spec& spec_;
  int layer_ = 0;
  std::vector<Slot> slots_;
};

}  // namespace

std::vector<Slot> plan_weights(const Blueprint& blueprint, Weights& weights) {
  return Planner(blueprint).plan(weights);
}

uint64_t count_parameters(const Blueprint& blueprint) {
  Weights unused;
  uint64_t count = 0;
  for (const Slot& slot : plan_weights(blueprint, unused)) {
    if (blueprint.tied && slot.role == Role::head && slot.matrix != nullptr) continue;
    for (const Wanted& part : slot.parts) {
      count +=
          std::accumulate(part.shape.begin(), part.shape.end(), uint64_t{1}, std::multiplies());
    }
  }
  return count;
}

}  // namespace clearhead
