#include "text/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>

namespace clearhead {
namespace {

utf8proc_int32_t as_code(char32_t code) { return static_cast<utf8proc_int32_t>(code); }

bool category_between(char32_t code, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(as_code(code));
  return first <= category && category <= last;
}

struct Scalar {
  char32_t code;
  int combining_class;
  ByteRange origin;
};

std::vector<Scalar> decompose(const AlignedText& text, bool compatibility) {
  const auto options =
      static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (compatibility ? UTF8PROC_COMPAT : 0));
  std::vector<Scalar> scalars;
  text.for_each_char([&](char32_t code, ByteRange origin) {
    std::array<utf8proc_int32_t, 32> parts{as_code(code)};
    const auto count = code < 0x80 ? 1
                                   : utf8proc_decompose_char(parts[0], parts.data(), parts.size(),
                                                             options, nullptr);
    for (int i = 0; i < count; ++i) {
      scalars.push_back({static_cast<char32_t>(parts[i]),
                         utf8proc_get_property(parts[i])->combining_class, origin});
    }
  });
  const auto is_base = [](const Scalar& scalar) { return scalar.combining_class == 0; };
  for (auto marks = scalars.begin(); marks != scalars.end();) {
    marks = std::find_if_not(marks, scalars.end(), is_base);
    const auto end = std::find_if(marks, scalars.end(), is_base);
    std::ranges::stable_sort(marks, end, {}, &Scalar::combining_class);
    marks = end;
  }
  return scalars;
}

std::optional<char32_t> compose_pair(char32_t base, char32_t next) {
  // utf8proc takes U+11A7 for a Hangul final consonant, and would swallow it.
  if (next < 0x300 || next == 0x11A7) return std::nullopt;
  std::array<utf8proc_int32_t, 2> pair{as_code(base), as_code(next)};
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  if (utf8proc_normalize_utf32(pair.data(), 2, options) != 1) return std::nullopt;
  return static_cast<char32_t>(pair[0]);
}

std::vector<Scalar> compose(const std::vector<Scalar>& scalars) {
  std::vector<Scalar> composed;
  std::optional<size_t> base;
  for (const Scalar& scalar : scalars) {
    const bool reaches_base = base && (*base + 1 == composed.size() ||
                                       composed.back().combining_class < scalar.combining_class);
    if (const auto joined =
            reaches_base ? compose_pair(composed[*base].code, scalar.code) : std::nullopt) {
      composed[*base].code = *joined;
      composed[*base].origin.end = std::max(composed[*base].origin.end, scalar.origin.end);
      continue;
    }
    if (scalar.combining_class == 0) base = composed.size();
    composed.push_back(scalar);
  }
  return composed;
}

}  // namespace

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
}

std::string_view general_category(char32_t code) { return utf8proc_category_string(as_code(code)); }

bool is_white_space(char32_t code) {
  if (code < 0x100) return code == ' ' || (code >= 9 && code <= 13) || code == 0x85 || code == 0xA0;
  return category_between(code, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool is_numeric(char32_t code) {
  return category_between(code, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

bool is_word_char(char32_t code) {
  // Letters in circles and squares are symbols by category, yet alphabetic.
  const auto in = [code](char32_t first, char32_t last) { return first <= code && code <= last; };
  if (in(U'Ⓐ', U'ⓩ') || in(0x1F130, 0x1F149) || in(0x1F150, 0x1F169) || in(0x1F170, 0x1F189))
    return true;
  return category_between(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_NL) ||
         category_between(code, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PC) || code == 0x200C ||
         code == 0x200D;
}

bool is_punctuation(char32_t code) {
  if (code < 0x80) return std::ispunct(static_cast<int>(code)) != 0;
  return category_between(code, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO);
}

bool is_control(char32_t code) {
  return category_between(code, UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_CO);
}

bool is_mark(char32_t code) {
  return category_between(code, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME);
}

bool is_nonspacing_mark(char32_t code) {
  return category_between(code, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_MN);
}

size_t skip_white_space(std::string_view text, size_t at) {
  while (at < text.size() && is_white_space(decode_utf8(text, at).code)) {
    at += decode_utf8(text, at).size;
  }
  return at;
}

size_t skip_white_space_back(std::string_view text, size_t at) {
  while (at > 0 && is_white_space(decode_utf8(text, previous_char(text, at)).code)) {
    at = previous_char(text, at);
  }
  return at;
}

int display_width(char32_t code) { return utf8proc_charwidth(as_code(code)); }

size_t grapheme_end(std::string_view text, size_t at) {
  const auto is_ascii = [&](size_t i) { return static_cast<unsigned char>(text[i]) < 0x80; };
  if (at + 1 < text.size() && is_ascii(at) && is_ascii(at + 1) && text[at] != '\r') return at + 1;
  utf8proc_int32_t state = 0;
  Utf8Char current = decode_utf8(text, at);
  for (at += current.size; at < text.size(); at += current.size) {
    const Utf8Char next = decode_utf8(text, at);
    if (utf8proc_grapheme_break_stateful(as_code(current.code), as_code(next.code), &state)) break;
    current = next;
  }
  return at;
}

AlignedText lowercase(const AlignedText& text) {
  AlignedText lower;
  text.for_each_char([&](char32_t code, ByteRange origin) {
    lower.append(static_cast<char32_t>(utf8proc_tolower(as_code(code))), origin);
    if (code == U'İ') lower.append(U'\u0307', origin);  // The one capital that becomes two.
  });
  return lower;
}

std::string lowercase(std::string_view text) {
  return lowercase(AlignedText(text, ByteRange::of(0, text.size()))).str();
}

AlignedText normalize(const AlignedText& text, NormalForm form) {
  if (is_ascii(text.str())) return text;
  std::vector<Scalar> scalars = decompose(text, form.compatibility);
  if (form.compose) scalars = compose(scalars);
  AlignedText result;
  for (const Scalar& scalar : scalars) result.append(scalar.code, scalar.origin);
  return result;
}

}  // namespace clearhead
