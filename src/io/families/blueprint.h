// What a family file makes of a config.json: a Spec, and a table of the checkpoint's tensor names.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "formats/json.h"
#include "model/weight_list.h"

namespace clearhead {

enum class Layout {
  out_in,   ///< [outputs, inputs], as nn.Linear has it.
  in_out,   ///< [inputs, outputs], as GPT-2's Conv1D has it.
  by_head,  ///< As out_in, but the rows go [head][query, key, value][dim].
  buffer,   ///< A vector that is stored as [1, size], and is zeros if it is absent.
  stacked,  ///< [experts, outputs, inputs]
};

/// Which part of a tensor, if two matrices lie in it one below the other.
enum class Half { both, first, second };

struct Binding {
  Role role;
  /// Without ".weight" or ".bias"; {} stands for the layer, and {e} for the expert.
  std::string name;
  bool bias = false;
  Layout layout = Layout::out_in;
  Half half = Half::both;
};
/// Only the roles that the Spec calls for are read, and the first binding of each counts.
using Bindings = std::vector<Binding>;
/// If a tensor is absent, its name is tried with the first of a pair replaced by the second.
using Aliases = std::vector<std::pair<std::string, std::string>>;

struct Blueprint {
  Spec spec;
  std::string prefix;  ///< Such as "transformer.", which names may carry or not.
  Bindings stack;
  Bindings encoder;
  Bindings head;
  Aliases aliases;
  bool tied = false;          ///< Either of `tokens` and `head` may stand in for the other.
  bool fixed_padding = true;  ///< In training, lookups do not teach the padding token's vector.
  /// Why it runs without the head that it was saved with, if it does. It follows the model's name.
  std::string headless = {};
  std::string other_prefix = {};  ///< In place of `prefix`, in some checkpoints.
  Bindings stacked_experts = {};  ///< These count instead, if the checkpoint has their tensors.
  bool from_gguf = false;

  /// Overrides those roles' bindings in the last stack.
  void rebind(const Bindings& bindings) {
    stack.insert(stack.begin(), bindings.begin(), bindings.end());
  }
};

/// For a model that departs from its family. Other programs then refuse it, and do not misread it.
inline constexpr const char* kVariedModelType = "clearhead";

/// A GGUF file has other names for its tensors than transformers has.
enum class Names { as_stored, as_transformers };

/// Picks the family by `model_type`, and refuses what it does not understand.
Blueprint read_blueprint(const Json& config, Names names = Names::as_stored);
/// Such as a token's id, which a multimodal config may hold only for its text model.
inline Json text_setting(const Json& config, std::string_view key) {
  const Json own = config["text_config"][key];
  return own.present() ? config[key].otherwise(own) : config[key];
}
/// The token whose vector lookups do not teach, or −1.
int fixed_token(const Blueprint& blueprint, const Json& config);

}  // namespace clearhead
