#pragma once

#include <vector>

#include "clearhead/input.hpp"
#include "clearhead/tokenizer.hpp"
#include "formats/json_writer.h"

namespace clearhead {

/// What `tokenize` tells of a text, or of ids.
struct TokenListing {
  TokenListing(const Tokenizer& tokenizer, const Input& input, bool special);

  /// The characters that a token covers, counted as Python's and `tokenizers`' offsets are.
  [[nodiscard]] std::vector<size_t> offsets(const Token& token) const {
    return {characters_before[token.begin], characters_before[token.end]};
  }
  void write(JsonWriter& json) const;

  std::vector<Token> tokens;
  std::optional<std::string> spelled;           ///< The text, if ids were given.
  std::vector<size_t> characters_before = {0};  ///< Each byte of the text.
};

}  // namespace clearhead
