// Phi-3 and Phi-4: Llama with fused tensors, and RoPE on a part of each head.
#include "families/llama.h"

namespace clearhead {

Blueprint read_phi3(const Json& config) {
  refuse(config, {"attention_bias", "lm_head_bias", "mlp_bias"});
  Blueprint blueprint = llama_blueprint(config, {.name = "Phi3",
                                                 .vocab = 32064,
                                                 .context = 4096,
                                                 .mlp_width = 8192,
                                                 .width = 3072,
                                                 .epsilon = 1e-5,
                                                 .partial_rotary = true});
  set_window(config, blueprint.spec.stack, read_window(config, 0));
  const std::string both = "layers.{}.mlp.gate_up_proj";
  blueprint.rebind({{Role::qkv, "layers.{}.self_attn.qkv_proj"},
                    {Role::mlp_up, both, false, Layout::out_in, Half::first},
                    {Role::mlp_linear, both, false, Layout::out_in, Half::second}});
  return blueprint;
}

}  // namespace clearhead
