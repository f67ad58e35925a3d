#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/pipeline.h"

namespace clearhead::viewer {

/// The characters of a vocabulary whose tokens, but for special ones, are one character each.
class Alphabet {
 public:
  /// Empty if the vocabulary is of another kind.
  static std::optional<Alphabet> of(const TextPipeline& tokenizer);

  /// Writes a text of small English letters and spaces. A letter that the alphabet lacks becomes
  /// its capital, or else another letter, always the same one. A space that it lacks is left out.
  [[nodiscard]] std::string spell(std::string_view text) const;

 private:
  [[nodiscard]] bool has(char character) const;

  std::vector<std::string> characters_;
  std::vector<std::string> letters_;  // And digits; or all of the characters, if it has few such.
};

}  // namespace clearhead::viewer
