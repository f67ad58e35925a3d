// Marian, which is the transformer of the 2017 paper, and BART, which changes its embeddings.
#include <cmath>

#include "families/family.h"

namespace clearhead {
namespace {

StackSpec bart_stack(const Json& config, const std::string& name, Side side, int width) {
  StackSpec stack{.side = side,
                  .shape = split_heads(width, config[name + "_attention_heads"], 16),
                  .causal = side == Side::decoder};
  const MlpSpec mlp{read_width(config[name + "_ffn_dim"], 4096),
                    read_activation(config["activation_function"], "gelu")};
  set_layers(stack, read_depth(config[name + "_layers"], 12), mlp, NormPlacement::after);
  return stack;
}

Bindings bart_bindings(const std::string& side) {
  const std::string layer = side + ".layers.{}.";
  return {{Role::tokens, side + ".embed_tokens"},
          {Role::positions, side + ".embed_positions"},
          {Role::embedding_norm, side + ".layernorm_embedding", true},
          {Role::query, layer + "self_attn.q_proj", true},
          {Role::key, layer + "self_attn.k_proj", true},
          {Role::value, layer + "self_attn.v_proj", true},
          {Role::attention_output, layer + "self_attn.out_proj", true},
          {Role::attention_norm, layer + "self_attn_layer_norm", true},
          {Role::cross_query, layer + "encoder_attn.q_proj", true},
          {Role::cross_key, layer + "encoder_attn.k_proj", true},
          {Role::cross_value, layer + "encoder_attn.v_proj", true},
          {Role::cross_output, layer + "encoder_attn.out_proj", true},
          {Role::cross_norm, layer + "encoder_attn_layer_norm", true},
          {Role::mlp_up, layer + "fc1", true},
          {Role::mlp_down, layer + "fc2", true},
          {Role::mlp_norm, layer + "final_layer_norm", true}};
}

Blueprint bart_blueprint(const Json& config, int vocab) {
  Spec spec;
  spec.vocab = read_count(config["vocab_size"], vocab);
  spec.width = read_width(config["d_model"], 1024);
  spec.context = read_count(config["max_position_embeddings"], 1024);
  if (config["scale_embedding"].truthy()) {
    spec.embedding_scale = static_cast<float>(std::sqrt(spec.width));
  }
  spec.encoder = bart_stack(config, "encoder", Side::encoder, spec.width);
  spec.stack = bart_stack(config, "decoder", Side::decoder, spec.width);
  spec.head.kind = HeadKind::next_token;
  return {.spec = spec,
          .prefix = "model.",
          .stack = bart_bindings("decoder"),
          .encoder = bart_bindings("encoder"),
          .head = {{Role::head, "lm_head"},
                   {Role::head_bias, "final_logits_bias", false, Layout::buffer}},
          .aliases = shared_embedding_aliases(),
          .tied = config["tie_word_embeddings"].bool_or(true)};
}

}  // namespace

Blueprint read_marian(const Json& config) {
  read_architecture(config, {"MarianMTModel", "MarianModel"});
  const Json shared = config["share_encoder_decoder_embeddings"];
  if (!shared.bool_or(true)) shared.unsupported("one vocabulary for both languages");
  Blueprint blueprint = bart_blueprint(config, 58101);
  blueprint.spec.positions.kind = PositionKind::sinusoidal;
  return blueprint;
}

Blueprint read_bart(const Json& config) {
  read_architecture(config, {"BartForConditionalGeneration", "BartModel"});
  Blueprint blueprint = bart_blueprint(config, 50265);
  blueprint.spec.positions = {.kind = PositionKind::learned, .offset = 2};
  blueprint.spec.embedding_norm = true;
  return blueprint;
}

}  // namespace clearhead
