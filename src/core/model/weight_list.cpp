#include "model/weight_list.h"

#include <utility>

#include "model/hooks.h"

namespace clearhead {
namespace {

class WeightLister {
 public:
  explicit WeightLister(const Spec& spec) : spec_(spec), width_(spec.width) {}

  std::vector<ListedWeight> list(Weights& weights) && {
    if (spec_.encoder) add_stack(*spec_.encoder, weights.encoder);
    source_norms_ = stream_norms_;
    add_stack(spec_.stack, weights.stack);
    side_ = Side::only;
    if (spec_.head.kind != HeadKind::none) add_head(weights.head);
    return std::move(list_);
  }

 private:
  using Part = ListedWeight::Part;

  void add_stack(const StackSpec& stack, StackWeights& weights) {
    side_ = stack.side;
    shape_ = stack.shape;
    stream_norms_ = {};
    const PositionSpec& positions = spec_.positions;
    table({Role::tokens, "embed.W_E", spec_.vocab}, spec_.token_width(), weights.tokens);
    if (spec_.embedding_width > 0) {
      linear({{Role::token_projection, "embed.W_in", width_}}, spec_.embedding_width,
             weights.token_projection);
    }
    if (positions.kind != PositionKind::none) {
      table({Role::positions, "pos_embed.W_pos", positions.offset + spec_.context}, width_,
            weights.positions);
    }
    if (positions.buckets > 0) {
      table({Role::distance_bias, "rel_pos_bias", positions.buckets}, shape_.heads,
            weights.distance_bias);
    }
    if (spec_.token_types > 0) {
      table({Role::token_types, "token_type_embed.W_token_type", spec_.token_types}, width_,
            weights.token_types);
    }
    if (spec_.embedding_norm) {
      stream_norms_ = {
          norm(Role::embedding_norm, name_of(Module::embed_ln), weights.embedding_norm)};
    }
    weights.blocks.resize(stack.layers.size());
    for (layer_ = 0; layer_ < stack.depth(); ++layer_) {
      const LayerSpec& layer = stack.layers[layer_];
      BlockWeights& block = weights.blocks[layer_];
      block.resize(layer.sublayers.size());
      for (size_t i = 0; i < block.size(); ++i) add_sublayer(layer, i, block[i]);
    }
    layer_ = -1;
    if (stack.final_norm) {
      stream_norms_ = {norm(Role::final_norm, name_of(Module::ln_final), weights.final_norm)};
    }
  }

  void add_sublayer(const LayerSpec& layer, size_t index, SublayerWeights& weights) {
    constexpr std::array kNormRoles = {Role::attention_norm, Role::cross_norm, Role::mlp_norm};
    constexpr std::array kOutputNormRoles = {Role::attention_output_norm, Role::cross_output_norm,
                                             Role::mlp_output_norm};
    const SublayerSpec& sublayer = layer.sublayers[index];
    const SublayerHooks hooks = sublayer_hooks(layer, index);
    const auto mixer = static_cast<size_t>(sublayer.mixer);

    const NormWeights* own = sublayer.norm == NormPlacement::none
                                 ? nullptr
                                 : norm(kNormRoles[mixer], name_of(hooks.norm), weights.norm);
    const Norms reads = sublayer.norm == NormPlacement::before ? Norms{own} : stream_norms_;
    switch (sublayer.mixer) {
      case Mixer::attention: add_attention(layer.attention, weights, reads); break;
      case Mixer::cross_attention: add_cross_attention(weights, reads); break;
      case Mixer::mlp: add_mlp(layer.mlp, weights, reads); break;
    }
    if (sublayer.output_norm) {
      norm(kOutputNormRoles[mixer], name_of(hooks.output_norm), weights.output_norm);
    }
    if (sublayer.norm == NormPlacement::after) stream_norms_ = {own, stream_norms_[0]};
  }

  void add_attention(const AttentionSpec& attention, SublayerWeights& weights, Norms reads) {
    linear({heads(Role::query, "attn.W_Q", shape_.heads),
            heads(Role::key, "attn.W_K", shape_.kv_heads),
            heads(Role::value, "attn.W_V", shape_.kv_heads)},
           width_, weights.qkv, reads);
    if (attention.qk_norm != QkNorm::none) {
      const bool per_head = attention.qk_norm == QkNorm::per_head;
      add({{Role::query_norm, "attn.q_norm", per_head ? shape_.dim : shape_.q_width()}}).norm =
          &weights.q_norm;
      add({{Role::key_norm, "attn.k_norm", per_head ? shape_.dim : shape_.kv_width()}}).norm =
          &weights.k_norm;
    }
    linear({{Role::attention_output, "attn.W_O", width_}}, shape_.q_width(), weights.output);
    list_.back().input_heads = shape_.heads;
  }

  void add_cross_attention(SublayerWeights& weights, Norms reads) {
    linear({heads(Role::cross_query, "cross_attn.W_Q", shape_.heads)}, width_, weights.q, reads);
    linear({heads(Role::cross_key, "cross_attn.W_K", shape_.kv_heads),
            heads(Role::cross_value, "cross_attn.W_V", shape_.kv_heads)},
           width_, weights.kv, source_norms_);
    linear({{Role::cross_output, "cross_attn.W_O", width_}}, shape_.q_width(), weights.output);
    list_.back().input_heads = shape_.heads;
  }

  void add_mlp(const MlpSpec& mlp, SublayerWeights& weights, Norms reads) {
    if (mlp.experts) return add_experts(mlp, weights, reads);
    linear({{Role::mlp_up, mlp.gated ? "mlp.W_gate" : "mlp.W_in", mlp.width}}, width_, weights.up,
           reads);
    if (mlp.gated)
      linear({{Role::mlp_linear, "mlp.W_in", mlp.width}}, width_, weights.linear, reads);
    linear({{Role::mlp_down, "mlp.W_out", width_}}, mlp.width, weights.output);
  }

  void add_experts(const MlpSpec& mlp, SublayerWeights& weights, Norms reads) {
    linear({{Role::router, "mlp.W_router", mlp.experts.count}}, width_, weights.router);
    weights.experts.resize(mlp.experts.count);
    for (expert_ = 0; expert_ < mlp.experts.count; ++expert_) {
      ExpertWeights& own = weights.experts[expert_];
      const std::string name = "mlp.experts." + std::to_string(expert_);
      linear({{Role::expert_up, name + ".W_gate", mlp.width}}, width_, own.up, reads);
      linear({{Role::expert_linear, name + ".W_in", mlp.width}}, width_, own.linear, reads);
      linear({{Role::expert_down, name + ".W_out", width_}}, mlp.width, own.output);
    }
    expert_ = 0;
  }

  void add_head(HeadWeights& head) {
    Norms reads = stream_norms_;
    if (spec_.head.hidden_layer) {
      linear({{Role::head_hidden, "head.W", spec_.token_width()}}, width_, head.hidden,
             std::exchange(reads, {}));
    }
    if (spec_.head.norm) reads = {norm(Role::head_norm, "head.ln", head.norm)};
    linear({{Role::head, "unembed.W_U", spec_.outputs()}}, spec_.token_width(), head.output, reads);
  }

  [[nodiscard]] Part heads(Role role, const char* name, int count) const {
    return {role, name, count * shape_.dim, count};
  }

  ListedWeight& add(std::vector<Part> parts, int inputs = 0) {
    return list_.emplace_back(ListedWeight{.parts = std::move(parts),
                                           .inputs = inputs,
                                           .side = side_,
                                           .layer = layer_,
                                           .expert = expert_});
  }

  void table(const Part& rows, int cols, Matrix& matrix) { add({rows}, cols).table = &matrix; }

  /// Returns null if the model's norms have no weights.
  const NormWeights* norm(Role role, const std::string& name, NormWeights& weights) {
    if (spec_.norm.kind == NormKind::none) return nullptr;
    return add({{role, name, width_}}).norm = &weights;
  }

  void linear(std::vector<Part> parts, int inputs, LinearWeights& weights, Norms reads = {}) {
    ListedWeight& added = add(std::move(parts), inputs);
    added.linear = &weights;
    added.reads = reads;
  }

  const Spec& spec_;
  int width_;
  Side side_ = Side::only;
  HeadShape shape_;
  int layer_ = -1;
  int expert_ = 0;
  Norms stream_norms_ = {};  // Those that the residual stream last went through.
  Norms source_norms_ = {};  // The same for the encoder's output.
  std::vector<ListedWeight> list_;
};

}  // namespace

std::vector<ListedWeight> list_weights(const Spec& spec, Weights& weights) {
  return WeightLister(spec).list(weights);
}

std::vector<float> effective_gain(const Backend& backend, const NormSpec& spec,
                                  const NormWeights& weights, int size) {
  std::vector<float> gain = to_host(backend, weights.gain, size, 1);
  if (weights.gain == nullptr || spec.gain_offset == 0) return gain;
  for (float& element : gain) element += spec.gain_offset;
  return gain;
}

}  // namespace clearhead
