#include "families/plan.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "base/string_util.h"

namespace clearhead {
namespace {

class Planner {
 public:
  explicit Planner(const Blueprint& blueprint) : blueprint_(blueprint), spec_(blueprint.spec) {}

  std::vector<Slot> plan(Weights& weights) && {
    bindings_ = &blueprint_.stack;
    plan_stack(spec_.stack, weights.stack);
    const Norms before_head = last_norms_;
    bindings_ = &blueprint_.encoder;
    if (spec_.encoder) plan_stack(*spec_.encoder, weights.encoder);
    for (Slot& slot : slots_) {
      if (slot.role == Role::cross_key) slot.reads = last_norms_;
    }
    last_norms_ = before_head;
    bindings_ = &blueprint_.head;
    if (spec_.head.kind != HeadKind::none) plan_head(weights.head);
    return std::move(slots_);
  }

 private:
  /// One tensor's share of a linear layer.
  struct Part {
    Role role;
    int outputs;
  };

  void plan_stack(const StackSpec& stack, StackWeights& weights) {
    const int width = spec_.width;
    const PositionSpec& places = spec_.positions;
    table(Role::tokens, weights.tokens, spec_.vocab, width);
    if (places.has_table())
      table(Role::positions, weights.positions, places.offset + spec_.context, width);
    if (places.buckets > 0)
      table(Role::distance_bias, weights.distance_bias, places.buckets, stack.shape.heads);
    if (spec_.token_types > 0)
      table(Role::token_types, weights.token_types, spec_.token_types, width);
    last_norms_ = {};
    if (spec_.embedding_norm) norm(Role::embedding_norm, weights.embedding_norm, width);
    weights.blocks.resize(stack.layers.size());
    for (layer_ = 0; layer_ < stack.depth(); ++layer_) plan_block(stack, weights.blocks[layer_]);
    norm(Role::final_norm, weights.final_norm, width);
  }

  void plan_block(const StackSpec& stack, BlockWeights& block) {
    const int width = spec_.width;
    const int q = stack.shape.q_width();
    const int kv = stack.shape.kv_width();
    Norms input = branch_norm(Role::attention_norm, block.attention.norm);
    linear({{Role::qkv, q + 2 * kv}}, block.attention.qkv, width, input);
    linear({{Role::query, q}, {Role::key, kv}, {Role::value, kv}}, block.attention.qkv, width,
           input);
    if (spec_.qk_norm) {
      norm(Role::query_norm, block.attention.q_norm, stack.shape.dim);
      norm(Role::key_norm, block.attention.k_norm, stack.shape.dim);
    }
    linear({{Role::attention_output, width}}, block.attention.output, q);
    if (stack.has_cross_attention()) {
      input = branch_norm(Role::cross_norm, block.cross.norm);
      linear({{Role::cross_query, q}}, block.cross.q, width, input);
      linear({{Role::cross_key, kv}, {Role::cross_value, kv}}, block.cross.kv, width);
      linear({{Role::cross_output, width}}, block.cross.output, q);
    }
    input = branch_norm(Role::mlp_norm, block.mlp.norm);
    linear({{Role::mlp_up, stack.mlp_width}}, block.mlp.up, width, input);
    if (spec_.gated) linear({{Role::mlp_linear, stack.mlp_width}}, block.mlp.linear, width, input);
    linear({{Role::mlp_down, width}}, block.mlp.down, stack.mlp_width);
  }

  void plan_head(HeadWeights& head) {
    const bool labels = spec_.head.kind == HeadKind::labels;
    const int outputs = labels ? static_cast<int>(spec_.head.labels.size()) : spec_.vocab;
    linear({{Role::head_hidden, spec_.width}}, head.hidden, spec_.width, last_norms_);
    if (find(Role::head_hidden) != nullptr) last_norms_ = {};
    norm(Role::head_norm, head.norm, spec_.width);
    linear({{Role::head, outputs}}, head.output, spec_.width, last_norms_);
    if (const Binding* bias = find(Role::head_bias)) {
      Slot& slot = add(*bias);
      slot.vector = &head.output.bias;
      slot.parts = {bias->layout == Layout::buffer ? tensor(*bias, "", {1, outputs})
                                                   : tensor(*bias, "", {outputs})};
    }
  }

  [[nodiscard]] const Binding* find(Role role) const {
    const auto found = std::ranges::find(*bindings_, role, &Binding::role);
    return found == bindings_->end() ? nullptr : &*found;
  }

  [[nodiscard]] Wanted tensor(const Binding& binding, const char* suffix,
                              std::initializer_list<int> shape) const {
    return {replace_all(binding.name, "{}", std::to_string(layer_)) + suffix,
            {shape.begin(), shape.end()}};
  }

  Slot& add(const Binding& binding) {
    return slots_.emplace_back(
        Slot{.role = binding.role, .layout = binding.layout, .head_dim = spec_.stack.shape.dim});
  }

  void table(Role role, Matrix& matrix, int rows, int cols) {
    const Binding& binding = *find(role);
    Slot& slot = add(binding);
    slot.parts = {tensor(binding, ".weight", {rows, cols})};
    slot.lookup_only = true;
    slot.matrix = &matrix;
  }

  void vector(std::initializer_list<Part> parts, const char* suffix, const float*& target) {
    Slot& slot = add(*find(parts.begin()->role));
    slot.vector = &target;
    for (const Part part : parts)
      slot.parts.push_back(tensor(*find(part.role), suffix, {part.outputs}));
  }

  void norm(Role role, NormWeights& weights, int size) {
    const Binding* binding = find(role);
    if (binding == nullptr) return;
    vector({{role, size}}, ".weight", weights.gain);
    if (binding->bias) vector({{role, size}}, ".bias", weights.bias);
    if (role == Role::query_norm || role == Role::key_norm) return;
    const bool in_stream = spec_.placement == NormPlacement::after && role != Role::head_norm;
    last_norms_ = {&weights, in_stream ? last_norms_[0] : nullptr};
  }

  /// Plans a branch's own norm, and returns those that shape what the branch reads.
  Norms branch_norm(Role role, NormWeights& weights) {
    const Norms previous = last_norms_;
    norm(role, weights, spec_.width);
    return spec_.placement == NormPlacement::before ? last_norms_ : previous;
  }

  void linear(std::initializer_list<Part> parts, LinearWeights& weights, int inputs,
              Norms reads = {}) {
    const Binding* first = find(parts.begin()->role);
    if (first == nullptr) return;
    Slot& slot = add(*first);
    slot.matrix = &weights.matrix;
    slot.reads = reads;
    for (const Part part : parts) {
      const Binding& binding = *find(part.role);
      slot.parts.push_back(binding.layout == Layout::in_out
                               ? tensor(binding, ".weight", {inputs, part.outputs})
                               : tensor(binding, ".weight", {part.outputs, inputs}));
    }
    if (first->bias) vector(parts, ".bias", weights.bias);
  }

  const Blueprint& blueprint_;
  const Spec& spec_;
  const Bindings* bindings_ = nullptr;
  int layer_ = 0;
  Norms last_norms_ = {};
  std::vector<Slot> slots_;
};

}  // namespace

std::vector<Slot> plan_weights(const Blueprint& blueprint, Weights& weights) {
  return Planner(blueprint).plan(weights);
}

bool is_tied_head(const Blueprint& blueprint, const Slot& slot) {
  return blueprint.tied && slot.role == Role::head && slot.matrix != nullptr &&
         blueprint.spec.head.kind != HeadKind::labels;
}

double count_elements(const std::vector<Slot>& slots) {
  double count = 0;
  for (const Slot& slot : slots) {
    for (const Wanted& part : slot.parts) {
      count +=
          std::accumulate(part.shape.begin(), part.shape.end(), 1.0, std::multiplies<double>());
    }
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
