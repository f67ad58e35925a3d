#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace clearhead {

inline constexpr std::string_view kReplacementCharacter = "\xEF\xBF\xBD";

inline bool is_continuation_byte(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
}

struct Utf8Char {
  char32_t code = 0;
  size_t size = 0;  ///< In bytes. If not `valid`, the longest start of a character, at least 1.
  bool valid = false;
};

Utf8Char decode_beyond_ascii(std::string_view text, size_t at);

/// The character that starts at `text[at]`.
inline Utf8Char decode_utf8(std::string_view text, size_t at) {
  const auto lead = static_cast<unsigned char>(text[at]);
  return lead < 0x80 ? Utf8Char{lead, 1, true} : decode_beyond_ascii(text, at);
}

/// Where the character that ends just before `text[at]` starts.
size_t previous_char(std::string_view text, size_t at);
void append_utf8(std::string& text, char32_t code);
size_t count_chars(std::string_view text);

/// The offset of the first byte that is not part of a valid character, or `text.size()`.
size_t valid_utf8_prefix(std::string_view text);
/// How many bytes at the end of `text` begin a character without finishing it.
size_t unfinished_utf8_suffix(std::string_view text);
/// Throws, naming `what` and the first bad byte.
void require_utf8(std::string_view text, std::string_view what);

std::string replace_invalid_utf8(std::string_view bytes);  ///< With U+FFFD.
std::string escape_invalid_utf8(std::string_view bytes);   ///< As \xE6.

}  // namespace clearhead
