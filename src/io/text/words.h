#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "text/pipeline.h"

namespace clearhead {

/// The token positions of each occurrence of a word in a text. Letter case doesn't matter.
/// Whole words are tried first, then whole tokens, such as "n" and "'t" of "didn't". Throws, naming
/// the nearest word, if there is none.
std::vector<std::vector<int>> find_word(std::string_view text, const Encoding& tokens,
                                        std::string_view word);

/// The word in lower case, without the punctuation around it.
std::string bare_word(std::string_view word);
/// The runs between white space.
std::vector<std::string> split_words(std::string_view text);

}  // namespace clearhead
