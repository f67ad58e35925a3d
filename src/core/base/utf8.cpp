#include "base/utf8.h"

#include <algorithm>

#include "base/error.h"

namespace clearhead {
namespace {

size_t announced_size(unsigned char lead) {
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  if (lead < 0xE0) return 2;
  return lead < 0xF0 ? 3 : 4;
}

// The second byte's range rules out overlong forms, surrogates and codes past U+10FFFF.
bool may_follow(unsigned char lead, unsigned char second) {
  switch (lead) {
    case 0xE0: return second >= 0xA0;
    case 0xED: return second < 0xA0;
    case 0xF0: return second >= 0x90;
    case 0xF4: return second < 0x90;
    default: return true;
  }
}

template <typename Repair>
std::string repair_utf8(std::string_view bytes, Repair repair) {
  std::string text;
  for (size_t at = 0; at < bytes.size();) {
    const Utf8Char c = decode_utf8(bytes, at);
    if (c.valid) {
      text += bytes.substr(at, c.size);
    } else {
      repair(text, bytes.substr(at, c.size));
    }
    at += c.size;
  }
  return text;
}

}  // namespace

Utf8Char decode_beyond_ascii(std::string_view text, size_t at) {
  const auto lead = static_cast<unsigned char>(text[at]);
  const size_t size = announced_size(lead);
  if (size <= 1) return {lead, 1, size == 1};
  char32_t code = lead & (0x7FU >> size);
  for (size_t i = 1; i < size; ++i) {
    if (at + i >= text.size() || !is_continuation_byte(text[at + i])) return {0, i, false};
    const auto byte = static_cast<unsigned char>(text[at + i]);
    if (i == 1 && !may_follow(lead, byte)) return {0, 1, false};
    code = code << 6U | (byte & 0x3FU);
  }
  return {code, size, true};
}

size_t previous_char(std::string_view text, size_t at) {
  --at;
  while (at > 0 && is_continuation_byte(text[at])) --at;
  return at;
}

void append_utf8(std::string& text, char32_t code) {
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  const unsigned followers = 1U + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
  text += static_cast<char>(0xFF80U >> followers | code >> (6 * followers));
  for (unsigned i = followers; i-- > 0;) text += static_cast<char>(0x80U | (code >> 6 * i & 0x3FU));
}

size_t count_chars(std::string_view text) {
  return text.size() - static_cast<size_t>(std::ranges::count_if(text, is_continuation_byte));
}

size_t valid_utf8_prefix(std::string_view text) {
  size_t at = 0;
  while (at < text.size()) {
    const Utf8Char c = decode_utf8(text, at);
    if (!c.valid) break;
    at += c.size;
  }
  return at;
}

size_t unfinished_utf8_suffix(std::string_view text) {
  if (text.empty()) return 0;
  const size_t start = previous_char(text, text.size());
  const Utf8Char c = decode_utf8(text, start);
  const bool could_go_on = announced_size(static_cast<unsigned char>(text[start])) > c.size;
  return could_go_on && start + c.size == text.size() ? c.size : 0;
}

void require_utf8(std::string_view text, std::string_view what) {
  const size_t at = valid_utf8_prefix(text);
  if (at == text.size()) return;
  fail(ErrorKind::invalid_argument, "{} is not valid UTF-8: byte {} starts {}", what, at,
       escape_invalid_utf8(text.substr(at, decode_utf8(text, at).size)));
}

std::string replace_invalid_utf8(std::string_view bytes) {
  return repair_utf8(bytes,
                     [](std::string& text, std::string_view) { text += kReplacementCharacter; });
}

std::string escape_invalid_utf8(std::string_view bytes) {
  return repair_utf8(bytes, [](std::string& text, std::string_view bad) {
    for (const char byte : bad) text += fmt::format("\\x{:02X}", static_cast<unsigned char>(byte));
  });
}

}  // namespace clearhead
