// Gemma: Llama with a norm on both sides of each sublayer. Gemma 2 soft-caps its scores and logits.
// Gemma 3 normalises queries and keys instead, and without its mask it is EmbeddingGemma.
#include <cmath>

#include "families/llama.h"

namespace clearhead {
namespace {

/// An absent key means `fallback`, and null means no cap.
float read_cap(const Json& json, float fallback) {
  if (!json.present()) return json.exists() ? 0 : fallback;
  const double cap = json.as_number();
  if (cap < 1e-3 || cap > 1e3) json.unsupported("null, and caps from 0.001 to 1000");
  return static_cast<float>(cap);
}

Blueprint gemma_decoder(const Json& config, int vocab, int context, double rotary_base) {
  const bool bias = config["attention_bias"].bool_or(false);
  Blueprint blueprint = llama_decoder(config, {.name = "Gemma",
                                               .vocab = vocab,
                                               .context = context,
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
                                               .activation = "gelu_pytorch_tanh",
                                               .rotary_base = rotary_base});
  Spec& spec = blueprint.spec;
  spec.embedding_scale = static_cast<float>(std::sqrt(spec.width));
  spec.norm.gain_offset = 1;
  const double scalar = read_positive(config["query_pre_attn_scalar"], 256);
  for (LayerSpec& layer : spec.stack.layers) {
    layer.attention.scale = static_cast<float>(1 / std::sqrt(scalar));
    for (SublayerSpec& sublayer : layer.sublayers) sublayer.output_norm = true;
  }
  blueprint.rebind({{Role::attention_output_norm, "layers.{}.post_attention_layernorm"},
                    {Role::mlp_norm, "layers.{}.pre_feedforward_layernorm"},
                    {Role::mlp_output_norm, "layers.{}.post_feedforward_layernorm"}});
  return blueprint;
}

Blueprint gemma3_decoder(const Json& config) {
  refuse(config, {"attn_logit_softcapping"});  // transformers reads it, but does not apply it.
  Blueprint blueprint = gemma_decoder(config, 262208, 131072, 0);
  blueprint.spec.head.cap = read_cap(config["final_logit_softcapping"], 0);
  StackSpec& stack = blueprint.spec.stack;
  set_qk_norm(stack, QkNorm::per_head);
  stack.causal = !config["use_bidirectional_attention"].truthy();
  const int period = config["sliding_window_pattern"].int_or(6, 1);
  const std::vector<bool> sliding =
      read_sliding_layers(config, stack.depth(), [&](int i) { return (i + 1) % period != 0; });
  const int window = read_window(config);
  set_windows(stack, sliding, stack.causal || window == 0 ? window : window / 2 + 1);
  set_rotary_by_layer(config, blueprint.spec, sliding,
                      {read_positive(config["rope_theta"], 1e6),
                       read_positive(config["rope_local_base_freq"], 1e4)});
  return blueprint;
}

Blueprint with_head_of(const Json& config, std::string_view causal, std::string_view bare,
                       Blueprint blueprint) {
  if (read_architecture(config, {causal, bare}) != causal) blueprint.spec.head = {};
  return blueprint;
}

}  // namespace

Blueprint read_gemma2(const Json& config) {
  refuse(config, {"use_bidirectional_attention"});
  Blueprint blueprint = gemma_decoder(config, 256000, 8192, 1e4);
  blueprint.spec.head.cap = read_cap(config["final_logit_softcapping"], 30);
  StackSpec& stack = blueprint.spec.stack;
  for (LayerSpec& layer : stack.layers)
    layer.attention.score_cap = read_cap(config["attn_logit_softcapping"], 50);
  set_windows(stack, read_sliding_layers(config, stack.depth(), [](int i) { return i % 2 == 0; }),
              read_window(config));
  return with_head_of(config, "Gemma2ForCausalLM", "Gemma2Model", blueprint);
}

Blueprint read_gemma3_text(const Json& config) {
  return with_head_of(config, "Gemma3ForCausalLM", "Gemma3TextModel", gemma3_decoder(config));
}

// The text model of a checkpoint that also reads images.
Blueprint read_gemma3(const Json& config) {
  refuse(config["text_config"], {"final_logit_softcapping"});  // This class does not apply it.
  Blueprint blueprint = gemma3_decoder(config["text_config"]);
  blueprint.prefix = "language_model.model.";
  blueprint.other_prefix = "model.language_model.";
  blueprint.aliases = {{"lm_head", "language_model.lm_head"}};
  blueprint.tied = config["tie_word_embeddings"].bool_or(true);
  return with_head_of(config, "Gemma3ForConditionalGeneration", "Gemma3Model", blueprint);
}

}  // namespace clearhead
