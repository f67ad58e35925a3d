// T5 and Flan-T5.
#include <cmath>

#include "families/family.h"

namespace clearhead {
namespace {

// Relative positions set no limit, so this one only keeps sizes in range.
constexpr int kT5Context = 1 << 16;

Bindings t5_bindings(const std::string& side, bool gated) {
  const std::string self = side + ".block.{}.layer.0.";
  const std::string cross = side + ".block.{}.layer.1.";
  const std::string mlp = side + (side == "decoder" ? ".block.{}.layer.2." : ".block.{}.layer.1.");
  return {{Role::tokens, side + ".embed_tokens"},
          {Role::distance_bias, side + ".block.0.layer.0.SelfAttention.relative_attention_bias"},
          {Role::attention_norm, self + "layer_norm"},
          {Role::query, self + "SelfAttention.q"},
          {Role::key, self + "SelfAttention.k"},
          {Role::value, self + "SelfAttention.v"},
          {Role::attention_output, self + "SelfAttention.o"},
          {Role::cross_norm, cross + "layer_norm"},
          {Role::cross_query, cross + "EncDecAttention.q"},
          {Role::cross_key, cross + "EncDecAttention.k"},
          {Role::cross_value, cross + "EncDecAttention.v"},
          {Role::cross_output, cross + "EncDecAttention.o"},
          {Role::mlp_norm, mlp + "layer_norm"},
          {Role::mlp_up, mlp + (gated ? "DenseReluDense.wi_0" : "DenseReluDense.wi")},
          {Role::mlp_linear, mlp + "DenseReluDense.wi_1"},
          {Role::mlp_down, mlp + "DenseReluDense.wo"},
          {Role::final_norm, side + ".final_layer_norm"}};
}

/// feed_forward_proj is "relu", "gated-gelu" or the like.
MlpSpec read_mlp(const Json& config) {
  const Json setting = config["feed_forward_proj"];
  const std::string name = setting.string_or("relu");
  const std::string activation =
      name == "gated-gelu" ? "gelu_new" : name.substr(name.find('-') + 1);
  const std::optional<Activation> known =
      find_activation(config["dense_act_fn"].string_or(activation));
  if (!known) config["dense_act_fn"].otherwise(setting).unsupported();
  return {read_width(config["d_ff"], 2048), *known,
          config["is_gated_act"].bool_or(name.starts_with("gated-"))};
}

StackSpec t5_stack(const Json& config, Side side, int depth) {
  const int heads = config["num_heads"].int_or(8, 1, 1024);
  StackSpec stack{.side = side,
                  .shape = {heads, heads, config["d_kv"].int_or(64, 1, kMaxHeadDim)},
                  .causal = side == Side::decoder};
  set_layers(stack, depth, read_mlp(config));
  for (LayerSpec& layer : stack.layers) layer.attention.scale = 1;  // T5 does not divide by √d.
  return stack;
}

}  // namespace

Blueprint read_t5(const Json& config) {
  const bool encoder_only =
      read_architecture(config, {"T5ForConditionalGeneration", "T5WithLMHeadModel", "T5Model",
                                 "T5EncoderModel"}) == "T5EncoderModel";

  Spec spec;
  spec.vocab = read_count(config["vocab_size"], 32128);
  spec.width = read_width(config["d_model"], 512);
  spec.context = kT5Context;
  spec.positions.buckets = config["relative_attention_num_buckets"].int_or(32, 4, 128);
  spec.positions.reach = config["relative_attention_max_distance"].int_or(
      128, spec.positions.buckets / 2 + 1, kMaxBiasReach);
  spec.norm.kind = NormKind::rms;
  spec.norm.epsilon = read_epsilon(config["layer_norm_epsilon"], 1e-6);

  const int depth = read_depth(config["num_layers"], 6);
  const bool gated = read_mlp(config).gated;
  const Bindings encoder = t5_bindings("encoder", gated);
  if (encoder_only) {
    spec.stack = t5_stack(config, Side::only, depth);
    return {.spec = spec, .stack = encoder, .aliases = shared_embedding_aliases()};
  }
  spec.encoder = t5_stack(config, Side::encoder, depth);
  spec.stack = t5_stack(config, Side::decoder, read_depth(config["num_decoder_layers"], depth));

  const bool tied = config["tie_word_embeddings"].bool_or(true);
  spec.head.kind = HeadKind::next_token;
  if (config["scale_decoder_outputs"].bool_or(tied)) {
    spec.head.scale = static_cast<float>(1 / std::sqrt(spec.width));
  }
  return {.spec = spec,
          .stack = t5_bindings("decoder", gated),
          .encoder = encoder,
          .head = {{Role::head, "lm_head"}},
          .aliases = shared_embedding_aliases(),
          .tied = tied,
          .fixed_padding = false};
}

}  // namespace clearhead
