// Llama, and the families that differ from it only in a few settings: Mistral, Qwen2, Qwen3 and
// SmolLM3.
#include "families/llama.h"

#include "base/error.h"

namespace clearhead {
namespace {

HeadShape read_grouped_heads(const Json& config, const LlamaVariant& variant, int width) {
  const int heads = config["num_attention_heads"].int_or(variant.heads, 1, 1024);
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

Blueprint qwen_blueprint(const Json& config, const LlamaVariant& variant) {
  Blueprint blueprint = llama_blueprint(config, variant);
  const int window = config["use_sliding_window"].truthy() ? read_window(config) : 0;
  const int first = config["max_window_layers"].int_or(28);
  StackSpec& stack = blueprint.spec.stack;
  set_windows(stack,
              read_sliding_layers(config, stack.depth(), [&](int layer) { return layer >= first; }),
              window);
  return blueprint;
}

}  // namespace

Blueprint llama_blueprint(const Json& config, const LlamaVariant& variant) {
  const std::string causal = fmt::format("{}ForCausalLM", variant.name);
  const std::string bare = fmt::format("{}Model", variant.name);
  const bool predicts = read_architecture(config, {causal, bare}) == causal;
  Blueprint blueprint = llama_decoder(config, variant);
  if (!predicts) blueprint.spec.head.kind = HeadKind::none;
  return blueprint;
}

Blueprint llama_decoder(const Json& config, const LlamaVariant& variant) {
  Spec spec;
  spec.vocab = read_count(config["vocab_size"], variant.vocab);
  spec.width = read_width(config["hidden_size"], variant.width);
  spec.context = read_count(config["max_position_embeddings"], variant.context);
  spec.norm.kind = NormKind::rms;
  spec.norm.epsilon = read_epsilon(config["rms_norm_eps"], variant.epsilon);
  spec.head.kind = HeadKind::next_token;

  StackSpec& stack = spec.stack;
  stack.causal = true;
  stack.shape = read_grouped_heads(config, variant, spec.width);
  set_layers(stack, read_depth(config["num_hidden_layers"], variant.depth),
             {.width = read_width(config["intermediate_size"], variant.mlp_width),
              .activation = read_activation(config[variant.activation_key], variant.activation),
              .gated = true});

  const Json share =
      rotary_settings(config)["partial_rotary_factor"].otherwise(config["partial_rotary_factor"]);
  const double rotated = share.number_or(1);
  if (rotated != 1 && !variant.partial_rotary) share.unsupported("1 in this family");
  if (rotated <= 0 || rotated > 1) share.reject("a share of the head is expected");
  if (variant.rotary_base > 0) {
    set_rotary(stack, read_rotary(config, read_positive(config["rope_theta"], variant.rotary_base),
                                  static_cast<int>(stack.shape.dim * rotated), spec.context));
  }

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
          .tied = config["tie_word_embeddings"].bool_or(variant.tied)};
}

int read_window(const Json& config, int fallback) {
  const Json window = config["sliding_window"];
  return window.int_or(window.exists() ? 0 : fallback, 1);
}

void set_window(const Json& config, StackSpec& stack, int window) {
  refuse(config, {"layer_types"});
  for (LayerSpec& layer : stack.layers) layer.attention.window = window;
}

void set_qk_norm(StackSpec& stack, QkNorm kind) {
  for (LayerSpec& layer : stack.layers) layer.attention.qk_norm = kind;
}

Blueprint read_llama(const Json& config) {
  const bool bias = config["attention_bias"].bool_or(false);
  return llama_blueprint(
      config, {"Llama", 32000, 2048, 11008, 0, 0, bias, bias, config["mlp_bias"].bool_or(false)});
}

Blueprint read_mistral(const Json& config) {
  Blueprint blueprint = llama_blueprint(config, {"Mistral", 32000, 131072, 14336, 8});
  set_window(config, blueprint.spec.stack, read_window(config));
  return blueprint;
}

Blueprint read_qwen2(const Json& config) {
  return qwen_blueprint(config, {"Qwen2", 151936, 32768, 22016, 32, 0, true});
}

Blueprint read_qwen3(const Json& config) {
  const bool bias = config["attention_bias"].bool_or(false);
  Blueprint blueprint =
      qwen_blueprint(config, {"Qwen3", 151936, 32768, 22016, 32, 128, bias, bias});
  set_qk_norm(blueprint.spec.stack, QkNorm::per_head);
  return blueprint;
}

Blueprint read_smollm3(const Json& config) {
  const bool bias = config["attention_bias"].bool_or(false);
  Blueprint blueprint = llama_blueprint(config, {.name = "SmolLM3",
                                                 .vocab = 128256,
                                                 .context = 32768,
                                                 .mlp_width = 11008,
                                                 .kv_heads = 4,
                                                 .qkv_bias = bias,
                                                 .output_bias = bias,
                                                 .mlp_bias = config["mlp_bias"].bool_or(false),
                                                 .width = 2048,
                                                 .depth = 36,
                                                 .heads = 16,
                                                 .tied = true,
                                                 .rotary_base = 2e6});
  StackSpec& stack = blueprint.spec.stack;
  const Json listed =
      config["no_rope_layers"];  // In spite of its name, 1 means that a layer rotates.
  const std::vector<Json> flags = listed.items();
  if (listed.present() && std::ssize(flags) < stack.depth())
    listed.reject("it must have an entry for each layer");
  const int interval = config["no_rope_layer_interval"].int_or(4, 1);
  for (int i = 0; i < stack.depth(); ++i) {
    const bool rotates = flags.empty() ? (i + 1) % interval != 0 : flags[i].truthy();
    if (!rotates) stack.layers[i].attention.rotary = {};
  }
  const auto slides = [&](int i) {
    return config["use_sliding_window"].truthy() && !stack.layers[i].attention.rotary;
  };
  set_windows(stack, read_sliding_layers(config, stack.depth(), slides), read_window(config, 0));
  return blueprint;
}

}  // namespace clearhead
