// What a family file makes of a config.json: a Spec, and a table of the checkpoint's tensor names.
#pragma once

#include <string>
#include <vector>

#include "formats/json.h"
#include "model/spec.h"

namespace clearhead {

/// The job that a module of the checkpoint does.
enum class Role {
  tokens,
  positions,
  attention_norm,
  qkv,
  attention_output,
  mlp_norm,
  mlp_up,
  mlp_down,
  final_norm,
  head,
};

enum class Layout {
  out_in,  ///< [outputs, inputs], as nn.Linear has it.
  in_out,  ///< [inputs, outputs], as GPT-2's Conv1D has it.
};

struct Binding {
  Role role;
  /// Without ".weight" or ".bias"; {} stands for the layer.
  std::string name;
  bool bias = false;
  Layout layout = Layout::out_in;
};

struct Blueprint {
  Spec spec;
  std::string prefix;  ///< Such as "transformer.", which names may carry or not.
  std::vector<Binding> bindings;
  bool tied = false;  ///< Either of `tokens` and `head` may stand in for the other.
};

/// Picks the family by `model_type`, and refuses what it does not understand.
Blueprint read_blueprint(const Json& config);

}  // namespace clearhead
