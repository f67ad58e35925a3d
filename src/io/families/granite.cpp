// Granite: Llama with four constant factors, and its mixture of experts.
#include "families/llama.h"

namespace clearhead {
namespace {

Blueprint granite_blueprint(const Json& config, const char* name) {
  const bool bias = config["attention_bias"].bool_or(false);
  Blueprint blueprint = llama_blueprint(
      config, {name, 32000, 2048, 11008, 0, 0, bias, bias, config["mlp_bias"].bool_or(false)});
  const auto factor = [&](const char* key) {
    return static_cast<float>(read_positive(config[key], 1));
  };
  Spec& spec = blueprint.spec;
  spec.embedding_scale = factor("embedding_multiplier");
  spec.output_scale = factor("residual_multiplier");
  spec.head.scale = 1 / factor("logits_scaling");
  for (LayerSpec& layer : spec.stack.layers) layer.attention.scale = factor("attention_multiplier");
  return blueprint;
}

}  // namespace

Blueprint read_granite(const Json& config) { return granite_blueprint(config, "Granite"); }

Blueprint read_granite_moe(const Json& config) {
  Blueprint blueprint = granite_blueprint(config, "GraniteMoe");
  StackSpec& stack = blueprint.spec.stack;
  for (LayerSpec& layer : stack.layers)
    layer.mlp.experts = read_experts(config, stack, {8, 2, true});
  const std::string moe = "layers.{}.block_sparse_moe.";
  blueprint.rebind(
      {{Role::router, moe + "router.layer"},
       {Role::expert_up, moe + "input_linear", false, Layout::stacked, Half::first},
       {Role::expert_linear, moe + "input_linear", false, Layout::stacked, Half::second},
       {Role::expert_down, moe + "output_linear", false, Layout::stacked}});
  blueprint.aliases = {{"router.layer", "router"},
                       {"input_linear.weight", "experts.gate_up_proj"},
                       {"output_linear.weight", "experts.down_proj"}};
  return blueprint;
}

}  // namespace clearhead
