#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace clearhead::jinja {

enum class TokenKind {
  text,         ///< Between tags, with the white space that tags remove already gone.
  open_output,  ///< {{
  open_block,   ///< {%
  close,        ///< }} or %}
  name,
  string,  ///< Without its quotes and escapes.
  integer,
  real,
  symbol,
  end,
};

struct Token {
  TokenKind kind;
  std::string text;
  int line;
};

/// Lexes as Jinja does with `trim_blocks` and `lstrip_blocks`. The last token is an `end`.
std::vector<Token> tokenize(std::string_view source);

}  // namespace clearhead::jinja
