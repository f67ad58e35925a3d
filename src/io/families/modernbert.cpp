// ModernBERT: a pre-norm encoder with RoPE and a gated MLP. Two layers in three are local.
#include "families/family.h"

namespace clearhead {

Blueprint read_modernbert(const Json& config) {
  Spec spec;
  spec.vocab = read_count(config["vocab_size"], 50368);
  spec.width = read_width(config["hidden_size"], 768);
  spec.context = read_count(config["max_position_embeddings"], 8192);
  spec.norm.epsilon = read_epsilon(config["norm_eps"], 1e-5);
  spec.embedding_norm = true;
  spec.head = read_encoder_head(config);
  spec.head.activation = read_activation(config["classifier_activation"], "gelu");

  StackSpec& stack = spec.stack;
  stack.shape = split_heads(spec.width, config["num_attention_heads"], 12);
  set_layers(stack, read_depth(config["num_hidden_layers"], 22),
             {.width = read_width(config["intermediate_size"], 1152),
              .activation = read_activation(config["hidden_activation"], "gelu"),
              .gated = true});
  stack.layers[0].sublayers[0].norm = NormPlacement::none;  // It follows the embeddings' norm.
  const int period = config["global_attn_every_n_layers"].int_or(3, 1);
  const std::vector<bool> sliding =
      read_sliding_layers(config, stack.depth(), [&](int i) { return i % period != 0; });
  const int radius =
      config["sliding_window"].int_or(read_count(config["local_attention"], 128) / 2, 0, 1 << 24);
  set_windows(stack, sliding, radius + 1);
  const Json local_base = config["local_rope_theta"];
  const double full_base = read_positive(config["global_rope_theta"], 1.6e5);
  set_rotary_by_layer(
      config, spec, sliding,
      {full_base, read_positive(local_base, local_base.exists() ? full_base : 1e4), true});

  const bool norm_bias = config["norm_bias"].bool_or(false);
  const bool attention_bias = config["attention_bias"].bool_or(false);
  const bool mlp_bias = config["mlp_bias"].bool_or(false);
  const bool fills_masks = spec.head.kind == HeadKind::masked_token;
  return {.spec = spec,
          .prefix = "model.",
          .stack = {{Role::tokens, "embeddings.tok_embeddings"},
                    {Role::embedding_norm, "embeddings.norm", norm_bias},
                    {Role::attention_norm, "layers.{}.attn_norm", norm_bias},
                    {Role::qkv, "layers.{}.attn.Wqkv", attention_bias},
                    {Role::attention_output, "layers.{}.attn.Wo", attention_bias},
                    {Role::mlp_norm, "layers.{}.mlp_norm", norm_bias},
                    {Role::mlp_up, "layers.{}.mlp.Wi", mlp_bias, Layout::out_in, Half::first},
                    {Role::mlp_linear, "layers.{}.mlp.Wi", mlp_bias, Layout::out_in, Half::second},
                    {Role::mlp_down, "layers.{}.mlp.Wo", mlp_bias},
                    {Role::final_norm, "final_norm", norm_bias}},
          .head = {{Role::head_hidden, "head.dense", config["classifier_bias"].bool_or(false)},
                   {Role::head_norm, "head.norm", norm_bias},
                   {Role::head, fills_masks ? "decoder" : "classifier",
                    !fills_masks || config["decoder_bias"].bool_or(true)}},
          .tied = config["tie_word_embeddings"].bool_or(true)};
}

}  // namespace clearhead
