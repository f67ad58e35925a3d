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
  double epsilon = 1e-6;
  double rotary_base = 1e4;  ///< 0 leaves the rotation to the family.
  bool partial_rotary = false;
};

Blueprint llama_blueprint(const Json& config, const LlamaVariant& variant);
/// The same without a look at the checkpoint's class. It has a head for the next token.
Blueprint llama_decoder(const Json& config, const LlamaVariant& variant);
/// Null means no window.
int read_window(const Json& config, int fallback = 4096);
/// The same window in every layer.
void set_window(const Json& config, StackSpec& stack, int window);
void set_qk_norm(StackSpec& stack, QkNorm kind);

struct ExpertDefaults {
  int count;
  int per_token;
  bool renormalize;
};
ExpertsSpec read_experts(const Json& config, const StackSpec& stack, ExpertDefaults defaults);
/// Under the names that most mixtures use. transformers holds the experts stacked, and some
/// checkpoints are saved so.
void bind_experts(Blueprint& blueprint);

}  // namespace clearhead
