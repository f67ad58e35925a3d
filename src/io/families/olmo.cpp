// OLMo 2 and 3, which normalise only what each sublayer gives, and OLMoE, which is pre-norm. All
// normalise queries and keys across their heads.
#include "families/llama.h"

namespace clearhead {
namespace {

Blueprint olmo_blueprint(const Json& config, LlamaVariant variant) {
  variant.qkv_bias = variant.output_bias = config["attention_bias"].bool_or(false);
  variant.epsilon = 1e-5;
  Blueprint blueprint = llama_blueprint(config, variant);
  set_qk_norm(blueprint.spec.stack, QkNorm::all_heads);
  return blueprint;
}

Blueprint with_output_norms(Blueprint blueprint) {
  for (LayerSpec& layer : blueprint.spec.stack.layers) {
    for (SublayerSpec& sublayer : layer.sublayers) {
      sublayer.norm = NormPlacement::none;
      sublayer.output_norm = true;
    }
  }
  blueprint.rebind({{Role::attention_output_norm, "layers.{}.post_attention_layernorm"},
                    {Role::mlp_output_norm, "layers.{}.post_feedforward_layernorm"}});
  return blueprint;
}

}  // namespace

Blueprint read_olmo2(const Json& config) {
  return with_output_norms(olmo_blueprint(config, {"Olmo2", 50304, 2048, 11008}));
}

Blueprint read_olmo3(const Json& config) {
  Blueprint blueprint = olmo_blueprint(
      config,
      {.name = "Olmo3", .vocab = 50304, .context = 2048, .mlp_width = 11008, .rotary_base = 0});
  StackSpec& stack = blueprint.spec.stack;
  const std::vector<bool> sliding =
      read_sliding_layers(config, stack.depth(), [](int layer) { return (layer + 1) % 4 != 0; });
  set_windows(stack, sliding, read_window(config));
  // Versions of transformers differ on whether another base is for the sliding layers too.
  constexpr double kBase = 5e5;
  if (config["rope_theta"].number_or(kBase) != kBase)
    config["rope_theta"].unsupported("500000, or a base for each type of layer in rope_parameters");
  set_rotary_by_layer(config, blueprint.spec, sliding, {kBase, kBase});
  return with_output_norms(blueprint);
}

Blueprint read_olmoe(const Json& config) {
  refuse(config, {"clip_qkv"});
  Blueprint blueprint = olmo_blueprint(config, {.name = "Olmoe",
                                                .vocab = 50304,
                                                .context = 4096,
                                                .mlp_width = 2048,
                                                .width = 2048,
                                                .depth = 16,
                                                .heads = 16});
  StackSpec& stack = blueprint.spec.stack;
  for (LayerSpec& layer : stack.layers)
    layer.mlp.experts = read_experts(config, stack, {64, 8, config["norm_topk_prob"].truthy()});
  bind_experts(blueprint);
  return blueprint;
}

}  // namespace clearhead
