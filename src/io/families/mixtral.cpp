// Mixtures of experts that are otherwise Mistral and Qwen3, and what all mixtures share.
#include <algorithm>

#include "families/llama.h"

namespace clearhead {

ExpertsSpec read_experts(const Json& config, const StackSpec& stack, ExpertDefaults defaults) {
  constexpr int kMostInModel = 1 << 16;
  const int count = config["num_local_experts"]
                        .otherwise(config["num_experts"])
                        .int_or(defaults.count, 1, kMostInModel / stack.depth());
  const Json per_token = config["num_experts_per_tok"];
  if (per_token.int_or(defaults.per_token, 1) > count) per_token.reject("there are fewer experts");
  return {count, per_token.int_or(defaults.per_token), defaults.renormalize};
}

void bind_experts(Blueprint& blueprint) {
  blueprint.rebind({{Role::router, "layers.{}.mlp.gate"},
                    {Role::expert_up, "layers.{}.mlp.experts.{e}.gate_proj"},
                    {Role::expert_linear, "layers.{}.mlp.experts.{e}.up_proj"},
                    {Role::expert_down, "layers.{}.mlp.experts.{e}.down_proj"}});
  const std::string both = "layers.{}.mlp.experts.gate_up_proj";
  blueprint.stacked_experts = {
      {Role::expert_up, both, false, Layout::stacked, Half::first},
      {Role::expert_linear, both, false, Layout::stacked, Half::second},
      {Role::expert_down, "layers.{}.mlp.experts.down_proj", false, Layout::stacked}};
  blueprint.aliases = {{"experts.gate_up_proj.weight", "experts.gate_up_proj"},
                       {"experts.down_proj.weight", "experts.down_proj"}};
}

Blueprint read_mixtral(const Json& config) {
  Blueprint blueprint = llama_blueprint(config, {.name = "Mixtral",
                                                 .vocab = 32000,
                                                 .context = 131072,
                                                 .mlp_width = 14336,
                                                 .kv_heads = 8,
                                                 .epsilon = 1e-5,
                                                 .rotary_base = 1e6});
  StackSpec& stack = blueprint.spec.stack;
  set_window(config, stack, read_window(config, 0));
  for (LayerSpec& layer : stack.layers)
    layer.mlp.experts = read_experts(config, stack, {8, 2, true});
  bind_experts(blueprint);
  blueprint.rebind({{Role::router, "layers.{}.block_sparse_moe.gate"},
                    {Role::expert_up, "layers.{}.block_sparse_moe.experts.{e}.w1"},
                    {Role::expert_linear, "layers.{}.block_sparse_moe.experts.{e}.w3"},
                    {Role::expert_down, "layers.{}.block_sparse_moe.experts.{e}.w2"}});
  blueprint.aliases.emplace_back("block_sparse_moe", "mlp");
  return blueprint;
}

Blueprint read_qwen3_moe(const Json& config) {
  const bool bias = config["attention_bias"].bool_or(false);
  Blueprint blueprint = llama_blueprint(config, {.name = "Qwen3Moe",
                                                 .vocab = 151936,
                                                 .context = 32768,
                                                 .mlp_width = 6144,
                                                 .kv_heads = 4,
                                                 .qkv_bias = bias,
                                                 .output_bias = bias,
                                                 .width = 2048,
                                                 .depth = 24});
  StackSpec& stack = blueprint.spec.stack;
  set_qk_norm(stack, QkNorm::per_head);
  set_window(config, stack, config["use_sliding_window"].truthy() ? read_window(config) : 0);
  const ExpertsSpec experts =
      read_experts(config, stack, {128, 8, config["norm_topk_prob"].truthy()});
  const Json listed = config["mlp_only_layers"];
  const std::vector<int> dense = listed.present() ? listed.as_ints() : std::vector<int>();
  const int step = config["decoder_sparse_step"].int_or(1, 1);
  for (int i = 0; i < stack.depth(); ++i) {
    if ((i + 1) % step != 0 || std::ranges::count(dense, i) > 0) continue;
    stack.layers[i].mlp.experts = experts;
    stack.layers[i].mlp.width = read_width(config["moe_intermediate_size"], 768);
  }
  bind_experts(blueprint);
  return blueprint;
}

}  // namespace clearhead
