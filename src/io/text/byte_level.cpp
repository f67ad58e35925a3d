#include "text/byte_level.h"

#include <array>

#include "base/utf8.h"

namespace clearhead {
namespace {

struct Alphabet {
  std::array<char32_t, 256> chars{};
  std::array<int, 512> bytes{};

  // Printable Latin-1 stands for itself; the other bytes take the characters from 256 on.
  constexpr Alphabet() {
    bytes.fill(-1);
    char32_t spare = 256;
    for (int byte = 0; byte < 256; ++byte) {
      const bool printable = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
      chars[byte] = printable ? static_cast<char32_t>(byte) : spare++;
      bytes[chars[byte]] = byte;
    }
  }
};

constexpr Alphabet kAlphabet;

}  // namespace

char32_t byte_to_char(unsigned char byte) { return kAlphabet.chars[byte]; }

std::string bytes_to_chars(std::string_view bytes) {
  std::string piece;
  for (const char byte : bytes) append_utf8(piece, byte_to_char(byte));
  return piece;
}

std::string chars_to_bytes(std::string_view piece) {
  std::string bytes;
  for (size_t at = 0; at < piece.size();) {
    const Utf8Char c = decode_utf8(piece, at);
    if (c.code >= kAlphabet.bytes.size() || kAlphabet.bytes[c.code] < 0) return std::string(piece);
    bytes += static_cast<char>(kAlphabet.bytes[c.code]);
    at += c.size;
  }
  return bytes;
}

}  // namespace clearhead
