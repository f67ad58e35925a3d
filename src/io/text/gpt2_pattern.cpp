#include "text/gpt2_pattern.h"

namespace clearhead {
namespace {

enum class AsciiKind { letter, digit, space, other, unknown };

AsciiKind ascii_kind(char c) {
  if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z')) return AsciiKind::letter;
  if (c >= '0' && c <= '9') return AsciiKind::digit;
  if (c == ' ' || (c >= '\t' && c <= '\r')) return AsciiKind::space;
  return c > ' ' && c <= '~' ? AsciiKind::other : AsciiKind::unknown;
}

/// The regular expression below, for text that is plain ASCII as far as the match has to look.
size_t match_ascii_word(std::string_view text) {
  if (text[0] == '\'') {
    for (const std::string_view ending : {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}) {
      if (text.starts_with(ending)) return ending.size();
    }
  }
  const AsciiKind kind = ascii_kind(text[text[0] == ' ' && text.size() > 1 ? 1 : 0]);
  if (kind == AsciiKind::unknown) return 0;
  size_t end = 1;
  while (end < text.size() && ascii_kind(text[end]) == kind) ++end;
  if (end == text.size()) return end;
  if (ascii_kind(text[end]) == AsciiKind::unknown) return 0;
  return kind == AsciiKind::space && end > 1 ? end - 1 : end;  // The last space joins what follows.
}

}  // namespace

Pattern gpt2_pattern() {
  return regex_pattern(
      R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)",
      match_ascii_word);
}

}  // namespace clearhead
