#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "clearhead/error.hpp"
#include "clearhead/options.hpp"
#include "clearhead/tokenizer.hpp"
#include "formats/safetensors.h"
#include "text/tokenizer_files.h"

namespace clearhead {

/// What a `dtype` comes to for one model.
struct Precision {
  std::string name = "f32";
  Dtype activations = Dtype::f32;  ///< The backend's.
  double bytes = 0;                ///< Of the weights in memory.
};

/// A model as it is stored: its settings, tensors and tokenizer. Settings go by Hugging
/// Face's names, whatever the format. Nothing is read or downloaded until it is asked for.
class Checkpoint {
 public:
  virtual ~Checkpoint() = default;

  [[nodiscard]] virtual Origin origin() const = 0;
  /// The subfolder that holds the transformer, if modules.json puts it in one.
  [[nodiscard]] virtual std::string subfolder() const { return ""; }
  /// Such as "config.json". Unset if the checkpoint has none of that name.
  virtual std::optional<Json> find_settings(const std::string& name) = 0;
  /// The same, but they must exist.
  virtual Json settings(const std::string& name) = 0;
  /// The model's tensors, still on disk, or with a name those of an extra module such as "2_Dense".
  virtual TensorIndex tensors(const std::string& module) = 0;
  /// If it has no tokenizer that clearhead knows, the reason. Any other failure is thrown.
  virtual std::variant<TokenizerFiles, Error> tokenizer(const Json& config) = 0;
  /// One that is stored apart from the tokenizer's settings.
  virtual std::optional<std::string> chat_template() = 0;
  /// If its weights are held as they are stored, unless another `dtype` is asked for.
  [[nodiscard]] virtual std::optional<Precision> own_precision() const { return std::nullopt; }
  /// Runs `work`. If that took a file for absent without knowing, returns the reason.
  virtual std::optional<Error> doubt_in(FunctionRef<void()> work) {
    work();
    return std::nullopt;
  }
  /// Makes what was read available offline. `whole` says that it is all that loading needs.
  virtual void remember(bool /*whole*/) {}

  /// An empty object if there are none.
  Json optional_settings(const std::string& name) {
    return find_settings(name).value_or(Json::empty(name));
  }
};

/// The folder of an entry in modules.json; empty for the root.
std::string module_folder(const Json& module);

}  // namespace clearhead
