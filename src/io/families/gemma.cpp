// Gemma 2: Llama with a norm on both sides of each sublayer, and soft-capped scores and logits.
#include <cmath>

#include "families/llama.h"

namespace clearhead {
namespace {

/// An absent key means `fallback`, and null means no cap.
float read_cap(const Json& json, double fallback) {
  if (json.exists() && !json.present()) return 0;
  const double cap = json.number_or(fallback);
  if (cap < 1e-3 || cap > 1e3) json.unsupported("null, and caps from 0.001 to 1000");
  return static_cast<float>(cap);
}

}  // namespace

Blueprint read_gemma2(const Json& config) {
  refuse(config, {"use_bidirectional_attention"});
  const bool bias = config["attention_bias"].bool_or(false);
  Blueprint blueprint = llama_blueprint(config, {.name = "Gemma2",
                                                 .vocab = 256000,
                                                 .context = 8192,
                                                 .mlp_width = 9216,
                                                 .kv_heads = 4,
                                                 .head_dim = 256,
                                                 .qkv_bias = bias,
                                                 .output_bias = bias,
                                                 .width = 2304,
                                                 .depth = 26,
                                                 .heads = 8,
                                                 .tied = true,
                                                 .activation_key = "hidden_activation",
                                                 .activation = "gelu_pytorch_tanh"});
  Spec& spec = blueprint.spec;
  spec.embedding_scale = static_cast<float>(std::sqrt(spec.width));
  spec.norm.gain_offset = 1;
  spec.head.cap = read_cap(config["final_logit_softcapping"], 30);

  const Json scalar = config["query_pre_attn_scalar"];
  if (scalar.number_or(256) <= 0) scalar.reject("a positive number is expected");
  for (LayerSpec& layer : spec.stack.layers) {
    layer.attention.scale = static_cast<float>(1 / std::sqrt(scalar.number_or(256)));
    layer.attention.score_cap = read_cap(config["attn_logit_softcapping"], 50);
    for (SublayerSpec& sublayer : layer.sublayers) sublayer.output_norm = true;
  }
  set_windows(config, spec.stack, read_window(config), [](int layer) { return layer % 2 == 0; });

  // The first binding of a role counts.
  blueprint.stack.insert(blueprint.stack.begin(),
                         {{Role::attention_output_norm, "layers.{}.post_attention_layernorm"},
                          {Role::mlp_norm, "layers.{}.pre_feedforward_layernorm"},
                          {Role::mlp_output_norm, "layers.{}.post_feedforward_layernorm"}});
  return blueprint;
}

}  // namespace clearhead
