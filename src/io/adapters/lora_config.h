#pragma once

#include <string>
#include <vector>

#include "formats/json.h"
#include "text/pattern.h"

namespace clearhead {

/// PEFT's adapter_config.json. A `module` is a path in the model, such as "h.0.attn.c_attn".
class LoraConfig {
 public:
  /// Refuses other kinds of adapter, and every option that is not implemented.
  explicit LoraConfig(const std::string& path);

  /// The name that PEFT noted, which may be empty.
  [[nodiscard]] std::string base_name() const;
  /// The same as NAME@REVISION, if it has a revision and is not a folder.
  [[nodiscard]] std::string base_at_revision() const;
  /// How the class name ends, as in "ForTokenClassification", if the task has a head of its own.
  [[nodiscard]] std::string task_class() const;

  [[nodiscard]] int rank(const std::string& module) const;
  /// The s in W + s·B·A.
  [[nodiscard]] float scale(const std::string& module) const;
  /// Whether it may leave some layers out.
  [[nodiscard]] bool chooses_layers() const;
  [[nodiscard]] bool uses_dora() const { return json_["use_dora"].truthy(); }
  /// Whether `modules_to_save` gave the module, or one around it, a copy of its weights.
  [[nodiscard]] bool copies(const std::string& module) const;

 private:
  struct Override {
    Pattern modules;
    Json value;
  };

  [[nodiscard]] std::vector<Override> read_overrides(const std::string& key,
                                                     std::string_view text) const;
  [[nodiscard]] Json setting(const char* key, const std::vector<Override>& overrides,
                             const std::string& module) const;

  Json json_;
  std::vector<Override> ranks_;
  std::vector<Override> alphas_;
};

}  // namespace clearhead
