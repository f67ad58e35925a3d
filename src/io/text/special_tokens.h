#pragma once

#include <map>
#include <string>
#include <vector>

#include "text/added_tokens.h"
#include "text/tokenizer_class.h"
#include "text/vocabulary.h"

namespace clearhead {

/// The tokens that a checkpoint names outside tokenizer.json, gathered as transformers does.
class SpecialTokens {
 public:
  /// special_tokens_map.json outranks tokenizer_config.json, which outranks the class.
  SpecialTokens(const TokenizerClass& defaults, const Json& config, const Json& tokens_map);

  /// "mask_token" -> "[MASK]".
  [[nodiscard]] std::map<std::string, std::string> by_role() const;

  /// Every token to cut out of the text whole. One that the vocabulary lacks takes the next free
  /// id. `added_file` is added_tokens.json.
  [[nodiscard]] std::vector<AddedToken> numbered(const Vocabulary& vocabulary,
                                                 const Json& added_file) const;

 private:
  void read_roles(const Json& file);
  void set_role(const std::string& role, const Json& value);
  [[nodiscard]] std::vector<AddedToken> listed(const Json& added_file) const;

  Json config_;
  bool mask_takes_space_;
  bool config_has_extra_ = false;
  std::vector<std::pair<std::string, AddedToken>> roles_;  // Unset ones have no content.
  std::vector<AddedToken> extra_;                          // Special, but with no role.
};

}  // namespace clearhead
