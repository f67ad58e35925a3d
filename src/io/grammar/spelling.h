#pragma once

#include <string_view>

#include "grammar/char_set.h"

namespace clearhead::grammar {

/// What the first bytes of one character in a JSON string can still become.
struct Spelling {
  CharSet codes;  ///< Empty if JSON does not allow those bytes.
  bool is_whole = false;
  int free_bytes = 0;  ///< If not 0, any so many continuation bytes finish it.
};

/// Reads UTF-8 and escapes. Printable ASCII has no \u form here, since a model would use that to
/// spell an allowed character when it meant to write another escape.
Spelling read_spelling(std::string_view bytes);

}  // namespace clearhead::grammar
