// GPT-NeoX, which the Pythia models are.
#include "families/family.h"

namespace clearhead {

Blueprint read_gpt_neox(const Json& config) {
  const bool bare =
      read_architecture(config, {"GPTNeoXForCausalLM", "GPTNeoXModel"}) == "GPTNeoXModel";

  Spec spec;
  spec.vocab = read_count(config["vocab_size"], 50432);
  spec.width = read_width(config["hidden_size"], 6144);
  spec.context = read_count(config["max_position_embeddings"], 2048);
  spec.norm.epsilon = read_epsilon(config["layer_norm_eps"], 1e-5);
  spec.head.kind = bare ? HeadKind::none : HeadKind::next_token;

  StackSpec& stack = spec.stack;
  stack.causal = true;
  stack.shape = split_heads(spec.width, config["num_attention_heads"], 64);
  set_layers(stack, read_depth(config["num_hidden_layers"], 44),
             {read_width(config["intermediate_size"], 24576),
              read_activation(config["hidden_act"], "gelu")});
  for (LayerSpec& layer : stack.layers) {
    layer.sublayers.back().parallel = config["use_parallel_residual"].bool_or(true);
  }

  const Json setting = rotary_settings(config)["partial_rotary_factor"]
                           .otherwise(config["rotary_pct"])
                           .otherwise(config["partial_rotary_factor"]);
  const double share = setting.number_or(0.25);
  if (share <= 0 || share > 1) setting.reject("a share of the head is expected");
  set_rotary(stack, read_rotary(config,
                                read_positive(
                                    config["rotary_emb_base"].otherwise(config["rope_theta"]), 1e4),
                                static_cast<int>(stack.shape.dim * share), spec.context));

  const bool bias = config["attention_bias"].bool_or(true);
  return {.spec = spec,
          .prefix = "gpt_neox.",
          .stack = {{Role::tokens, "embed_in"},
                    {Role::attention_norm, "layers.{}.input_layernorm", true},
                    {Role::qkv, "layers.{}.attention.query_key_value", bias, Layout::by_head},
                    {Role::attention_output, "layers.{}.attention.dense", bias},
                    {Role::mlp_norm, "layers.{}.post_attention_layernorm", true},
                    {Role::mlp_up, "layers.{}.mlp.dense_h_to_4h", true},
                    {Role::mlp_down, "layers.{}.mlp.dense_4h_to_h", true},
                    {Role::final_norm, "final_layer_norm", true}},
          .head = {{Role::head, "embed_out"}},
          .aliases = {{"embed_out", "lm_head"}},
          .tied = config["tie_word_embeddings"].bool_or(false),
          .fixed_padding = false};
}

}  // namespace clearhead
