// Llama, and the families that differ from it only in a few settings: Mistral, Qwen2 and Qwen3.
#include "base/error.h"
#include "families/family.h"

namespace clearhead {
namespace {

/// How a family differs from Llama, and its defaults for absent keys.
struct Variant {
  const char* name;
  int vocab;
  int context;
  int mlp_width;
  int kv_heads = 0;  ///< 0 is one for each head.
  int head_dim = 0;  ///< 0 is an equal share of the width.
  bool qkv_bias = false;
  bool output_bias = false;
  bool mlp_bias = false;
};

HeadShape read_grouped_heads(const Json& config, const Variant& variant, int width) {
  const int heads = config["num_attention_heads"].int_or(32, 1, 1024);
  const Json groups = config["num_key_value_heads"];
  const int kv_heads =
      groups.int_or(groups.exists() || variant.kv_heads == 0 ? heads : variant.kv_heads, 1, heads);
  if (heads % kv_heads != 0) groups.reject(fmt::format("it must divide the {} heads", heads));
  const Json dim = config["head_dim"];
  if (dim.present() || variant.head_dim > 0) {
    return {heads, kv_heads, dim.int_or(variant.head_dim, 1, kMaxHeadDim)};
  }
  return {heads, kv_heads, split_heads(width, config["num_attention_heads"], heads).dim};
}

Blueprint llama_blueprint(const Json& config, const Variant& variant) {
  const std::string causal = fmt::format("{}ForCausalLM", variant.name);
  const std::string bare = fmt::format("{}Model", variant.name);
  const bool predicts = read_architecture(config, {causal, bare}) == causal;

  Spec spec;
  spec.vocab = read_count(config["vocab_size"], variant.vocab);
  spec.width = read_width(config["hidden_size"], 4096);
  spec.context = read_count(config["max_position_embeddings"], variant.context);
  spec.norm = NormKind::rms;
  spec.norm_epsilon = read_epsilon(config["rms_norm_eps"], 1e-6);
  spec.activation = read_activation(config["hidden_act"], "silu");
  spec.gated = true;
  spec.head.kind = predicts ? HeadKind::next_token : HeadKind::none;

  StackSpec& stack = spec.stack;
  stack.causal = true;
  stack.shape = read_grouped_heads(config, variant, spec.width);
  stack.mlp_width = read_width(config["intermediate_size"], variant.mlp_width);
  stack.layers = plain_layers(read_depth(config["num_hidden_layers"], 32), stack.shape);

  const Json share =
      rotary_settings(config)["partial_rotary_factor"].otherwise(config["partial_rotary_factor"]);
  if (share.number_or(1) != 1) share.unsupported("1 in this family");
  spec.positions = read_rotary(config, config["rope_theta"], stack.shape.dim);

  return {.spec = spec,
          .prefix = "model.",
          .stack = {{Role::tokens, "embed_tokens"},
                    {Role::attention_norm, "layers.{}.input_layernorm"},
                    {Role::query, "layers.{}.self_attn.q_proj", variant.qkv_bias},
                    {Role::key, "layers.{}.self_attn.k_proj", variant.qkv_bias},
                    {Role::value, "layers.{}.self_attn.v_proj", variant.qkv_bias},
                    {Role::query_norm, "layers.{}.self_attn.q_norm"},
                    {Role::key_norm, "layers.{}.self_attn.k_norm"},
                    {Role::attention_output, "layers.{}.self_attn.o_proj", variant.output_bias},
                    {Role::mlp_norm, "layers.{}.post_attention_layernorm"},
                    {Role::mlp_up, "layers.{}.mlp.gate_proj", variant.mlp_bias},
                    {Role::mlp_linear, "layers.{}.mlp.up_proj", variant.mlp_bias},
                    {Role::mlp_down, "layers.{}.mlp.down_proj", variant.mlp_bias},
                    {Role::final_norm, "norm"}},
          .head = {{Role::head, "lm_head"}},
          .tied = config["tie_word_embeddings"].bool_or(false)};
}

/// An absent key means 4096, and null means no window.
int read_window(const Json& config) {
  const Json window = config["sliding_window"];
  return window.int_or(window.exists() ? 0 : 4096, 1);
}

Blueprint qwen_blueprint(const Json& config, const Variant& variant) {
  Blueprint blueprint = llama_blueprint(config, variant);
  std::vector<LayerSpec>& layers = blueprint.spec.stack.layers;
  const int window = config["use_sliding_window"].truthy() ? read_window(config) : 0;
  const std::vector<Json> types = config["layer_types"].items();
  if (!types.empty() && types.size() != layers.size()) {
    config["layer_types"].reject("it must have an entry for each layer");
  }
  for (size_t i = 0; i < layers.size(); ++i) {
    bool slides = static_cast<int>(i) >= config["max_window_layers"].int_or(28);
    if (!types.empty()) {
      slides = types[i].as_string() == "sliding_attention";
      if (!slides && types[i].as_string() != "full_attention") types[i].unsupported();
    }
    if (slides) layers[i].window = window;
  }
  return blueprint;
}

}  // namespace

Blueprint read_llama(const Json& config) {
  const bool bias = config["attention_bias"].bool_or(false);
  return llama_blueprint(
      config, {"Llama", 32000, 2048, 11008, 0, 0, bias, bias, config["mlp_bias"].bool_or(false)});
}

Blueprint read_mistral(const Json& config) {
  refuse(config, {"layer_types"});
  Blueprint blueprint = llama_blueprint(config, {"Mistral", 32000, 131072, 14336, 8});
  for (LayerSpec& layer : blueprint.spec.stack.layers) layer.window = read_window(config);
  return blueprint;
}

Blueprint read_qwen2(const Json& config) {
  return qwen_blueprint(config, {"Qwen2", 151936, 32768, 22016, 32, 0, true});
}

Blueprint read_qwen3(const Json& config) {
  const bool bias = config["attention_bias"].bool_or(false);
  Blueprint blueprint =
      qwen_blueprint(config, {"Qwen3", 151936, 32768, 22016, 32, 128, bias, bias});
  blueprint.spec.qk_norm = true;
  return blueprint;
}

}  // namespace clearhead
