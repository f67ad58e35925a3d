// Tokenizing a text that is too long to take at once. A cut changes only the tokens near it, with
// few exceptions, so each function here checks that its result does not depend on where it cut.
#pragma once

#include <string>
#include <string_view>

#include "base/function_ref.h"
#include "text/pipeline.h"

namespace clearhead {

using Encode = FunctionRef<Encoding(std::string_view)>;

/// What encode(text) gives, from overlapping parts of a text that is long. `whole_words` says that
/// parts may not be joined inside a word.
Encoding encode_in_parts(std::string_view text, bool whole_words, Encode encode);

struct Excerpt {
  std::string text;
  double tokens_left_out = 0;  ///< An estimate.
};

/// A short text whose first `tokens` tokens, or last, are those of `text`. It has more than that
/// many, unless it has them all. Throws if only tokenizing megabytes would tell which they are.
Excerpt take_excerpt(std::string_view text, size_t tokens, bool from_end, bool whole_words,
                     Encode encode);

}  // namespace clearhead
