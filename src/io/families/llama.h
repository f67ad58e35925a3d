// What the families that descend from Llama share.
#pragma once

#include "families/family.h"

namespace clearhead {

/// How a family differs from Llama, and its defaults for absent keys.
struct LlamaVariant {
  const char* name;
  int vocab;
  int context;
  int mlp_width;
  int kv_heads = 0;  ///< 0 is one for each head.
  int head_dim = 0;  ///< 0 is an equal share of the width.
  bool qkv_bias = false;
  bool output_bias = false;
  bool mlp_bias = false;
  int width = 4096;
  int depth = 32;
  int heads = 32;
  bool tied = false;
  const char* activation_key = "hidden_act";
  const char* activation = "silu";
};

Blueprint llama_blueprint(const Json& config, const LlamaVariant& variant);
/// An absent key means 4096, and null means no window.
int read_window(const Json& config);
/// Gives that window to the layers that `layer_types` names, or else to those that `slides` does.
void set_windows(const Json& config, StackSpec& stack, int window, FunctionRef<bool(int)> slides);

}  // namespace clearhead
