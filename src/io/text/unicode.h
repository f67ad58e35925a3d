// Character classes and normal forms, as the `tokenizers` library defines them.
#pragma once

#include <string>
#include <string_view>

#include "text/aligned_text.h"

namespace clearhead {

bool is_ascii(std::string_view text);

bool is_white_space(char32_t code);
bool is_numeric(char32_t code);
bool is_word_char(char32_t code);    ///< A regular expression's \w.
bool is_punctuation(char32_t code);  ///< With every ASCII symbol, as BERT has it.
bool is_control(char32_t code);      ///< Control, format and private-use characters.
bool is_mark(char32_t code);
bool is_nonspacing_mark(char32_t code);
/// Such as "Lu".
std::string_view general_category(char32_t code);

/// Where the run of white space that starts, or ends, at `at` has its other end.
size_t skip_white_space(std::string_view text, size_t at);
size_t skip_white_space_back(std::string_view text, size_t at);

/// The terminal columns that a character takes.
int display_width(char32_t code);
/// Where the user-perceived character that starts at `at` ends.
size_t grapheme_end(std::string_view text, size_t at);

AlignedText lowercase(const AlignedText& text);
std::string lowercase(std::string_view text);

struct NormalForm {
  bool compose;
  bool compatibility;
};
AlignedText normalize(const AlignedText& text, NormalForm form);

}  // namespace clearhead
