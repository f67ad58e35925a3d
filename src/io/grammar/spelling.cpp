#include "grammar/spelling.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "base/utf8.h"

namespace clearhead::grammar {
namespace {

constexpr CodeRange kHighSurrogates = {0xD800, 0xDBFF};
constexpr CodeRange kLowSurrogates = {0xDC00, 0xDFFF};
constexpr size_t kEscapeBytes = 6;

/// The UTF-16 units that a start of \uXXXX can become.
CharSet units_of(std::string_view text) {
  if (!std::string_view("\\u").starts_with(text.substr(0, 2))) return {};
  const std::string_view digits = text.substr(std::min<size_t>(2, text.size()));
  unsigned value = 0;
  const char* end = digits.data() + digits.size();
  if (std::from_chars(digits.data(), end, value, 16).ptr != end) return {};
  const size_t open = 4 * (4 - digits.size());
  return {{static_cast<int>(value << open), static_cast<int>((value + 1) << open) - 1}};
}

int join_surrogates(int high, int low) {
  return 0x10000 + (high - kHighSurrogates.first) * 0x400 + low - kLowSurrogates.first;
}

Spelling read_escape(std::string_view bytes) {
  constexpr std::string_view kLetters = "\"\\/bfnrt";
  constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
  if (bytes.size() == 1)
    return {{{0, 0x1F}, {'"', '"'}, {'/', '/'}, {'\\', '\\'}, {0x7F, kLastCode}}};
  if (const size_t at = kLetters.find(bytes[1]); at != std::string_view::npos)
    return {{{kMeanings[at], kMeanings[at]}}, true};

  const CharSet first = units_of(bytes.substr(0, kEscapeBytes));
  const CharSet high = intersect(first, {kHighSurrogates});
  CharSet codes = intersect(first, {{0, 0x1F}, {0x7F, 0xD7FF}, {0xE000, 0xFFFF}});
  const CharSet low =
      intersect(units_of(bytes.substr(std::min(kEscapeBytes, bytes.size()))), {kLowSurrogates});
  if (!high.empty() && !low.empty()) {
    codes.push_back(
        {join_surrogates(high[0].first, low[0].first), join_surrogates(high[0].last, low[0].last)});
  }
  return {codes, bytes.size() == (high.empty() ? 1 : 2) * kEscapeBytes};
}

}  // namespace

Spelling read_spelling(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead == '\\') return read_escape(bytes);
  if (lead < 0x80) return lead < 0x20 ? Spelling() : Spelling{{{lead, lead}}, true};

  constexpr std::array<CodeRange, 3> kBySize = {
      {{0x80, 0x7FF}, {0x800, 0xFFFF}, {0x10000, kLastCode}}};
  const int size = std::countl_one(lead);
  if (size < 2 || size > 4) return {};
  int value = lead & (0x7F >> size);
  for (const char byte : bytes.substr(1)) {
    if (!is_continuation_byte(byte)) return {};
    value = value * 64 + (byte & 0x3F);
  }
  const int missing = size - static_cast<int>(bytes.size());
  const CodeRange all = {value << (6 * missing), ((value + 1) << (6 * missing)) - 1};
  const CodeRange& valid = kBySize.at(size - 2);
  const bool all_valid = all.first >= valid.first && all.last <= valid.last;
  return {intersect({all}, {valid}), missing == 0, all_valid ? missing : 0};
}

}  // namespace clearhead::grammar
