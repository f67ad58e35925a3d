// The part of a tokenizer's settings that names tokens. TokenizerSettings is its one user.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "text/added_tokens.h"
#include "text/spm_file.h"
#include "text/tokenizer_class.h"
#include "text/vocabulary.h"

namespace clearhead {

/// A tokenizer's JSON files. One that it lacks is an empty object.
struct TokenizerSources {
  Json tokenizer;     ///< tokenizer.json
  Json config;        ///< tokenizer_config.json
  Json tokens_map;    ///< special_tokens_map.json
  Json added_tokens;  ///< added_tokens.json
  /// The config and the map as they are written, since the order of their keys numbers new tokens.
  std::string config_text = {};
  std::string map_text = {};
  std::shared_ptr<const SpmFile> spm = {};  ///< If that stands in for tokenizer.json.
};

/// The added and special tokens, gathered as transformers does.
class SpecialTokens {
 public:
  struct Entry {
    AddedToken token;
    bool implied = false;    ///< Only the class names it, and no file does.
    bool has_flags = false;  ///< It was given as an object, not as a string.
  };

  /// special_tokens_map.json outranks tokenizer_config.json, which outranks the class.
  SpecialTokens(TokenizerSources sources, const TokenizerClass& defaults);

  /// "mask_token" -> "[MASK]".
  [[nodiscard]] std::map<std::string, std::string> by_role() const;
  /// Every token to cut out of the text whole. One that the vocabulary lacks takes the next free
  /// id. `in_file` are tokenizer.json's.
  [[nodiscard]] std::vector<Entry> numbered(const Vocabulary& vocabulary,
                                            const std::vector<AddedToken>& in_file) const;
  /// The tokens that the files give ids to, in the order of those ids.
  [[nodiscard]] std::vector<AddedToken> listed(const std::vector<AddedToken>& in_file) const;

 private:
  void read_roles();
  void read_extra_tokens();
  void take_spm_symbols();
  void set_role(const std::string& role, const Json& value);
  [[nodiscard]] bool has_role(const std::string& content) const;

  TokenizerSources sources_;
  TokenizerClass::Recipe recipe_;
  std::vector<std::pair<std::string, Entry>> roles_;  // Unset ones have no content.
  std::vector<Entry> extra_;                          // Special, but with no role.
  std::set<std::string> config_objects_;              // The roles that the config gives as objects.
  bool lists_extra_ = false;                          // Under the newer key, or in the config.
};

}  // namespace clearhead
