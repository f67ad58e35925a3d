#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace clearhead {

/// SentencePiece's "precompiled charsmap": rules, such as ﬁ → fi, kept in a double-array trie.
class CharacterMap {
 public:
  struct Rule {
    size_t size;  ///< Of the text that it matches.
    std::string_view replacement;
  };
  enum class Prefer { shortest, longest };

  /// No bytes make a map with no rules. `source` names the file in messages.
  CharacterMap(std::string_view bytes, std::string source);

  /// A rule that matches the start of `text`.
  [[nodiscard]] std::optional<Rule> match(std::string_view text, Prefer prefer) const;

 private:
  void check_replacements() const;
  void check_units() const;
  [[noreturn]] void damaged(std::string_view why) const;

  std::string source_;
  std::vector<uint32_t> units_;
  std::string replacements_;  // Each ends with a zero byte.
};

}  // namespace clearhead
