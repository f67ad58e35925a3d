// GPT-2's alphabet: each of the 256 bytes has a printable character, so that any text can be
// written with a small vocabulary. A space becomes Ġ.
#pragma once

#include <string>
#include <string_view>

namespace clearhead {

char32_t byte_to_char(unsigned char byte);

std::string bytes_to_chars(std::string_view bytes);
/// The bytes that a piece spells. A piece with other characters is returned as it is.
std::string chars_to_bytes(std::string_view piece);

}  // namespace clearhead
