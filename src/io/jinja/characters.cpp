#include "jinja/characters.h"

#include <utf8proc.h>

#include <array>

#include "base/utf8.h"
#include "jinja/errors.h"
#include "text/unicode.h"

namespace clearhead::jinja {
namespace {

using Code = utf8proc_int32_t;

utf8proc_category_t category_of(char32_t code) {
  return utf8proc_category(static_cast<Code>(code));
}

bool within(char32_t code, char32_t first, char32_t last) { return first <= code && code <= last; }

/// Unicode's Cased, but for the modifier letters, which case mapping skips anyway.
bool is_cased(char32_t code) {
  const utf8proc_category_t category = category_of(code);
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LT) || code == U'ª' ||
         code == U'º' || within(code, U'Ⅰ', U'ⅿ') || within(code, U'Ⓐ', U'ⓩ') ||
         within(code, 0x1F130, 0x1F149) || within(code, 0x1F150, 0x1F169) ||
         within(code, 0x1F170, 0x1F189);
}

bool is_case_ignorable(char32_t code) {
  constexpr std::u32string_view kInsideWords =
      U"'.:\u00B7\u0387\u055F\u05F4\u2018\u2019\u2024\u2027\uFE13\uFE52\uFE55\uFF07\uFF0E\uFF1A";
  const utf8proc_category_t category = category_of(code);
  return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_ME ||
         category == UTF8PROC_CATEGORY_CF || category == UTF8PROC_CATEGORY_LM ||
         category == UTF8PROC_CATEGORY_SK || kInsideWords.find(code) != std::u32string_view::npos;
}

/// Whether the letter in text[begin, end) ends a word of several letters.
bool ends_word(std::string_view text, size_t begin, size_t end) {
  char32_t before = '.';
  while (begin > 0 && is_case_ignorable(before)) {
    begin = previous_char(text, begin);
    before = decode_utf8(text, begin).code;
  }
  char32_t after = '.';
  for (; end < text.size() && is_case_ignorable(after); end += decode_utf8(text, end).size) {
    after = decode_utf8(text, end).code;
  }
  return is_cased(before) && !is_cased(after);
}

/// The letters that stand in for one without a capital of its own, as "ss" does for "ß".
std::u32string spell_out(char32_t code) {
  if (code < 0x80 || category_of(code) == UTF8PROC_CATEGORY_LU) return {code};
  std::array<Code, 4> folded{};
  const auto count = utf8proc_decompose_char(static_cast<Code>(code), folded.data(), folded.size(),
                                             UTF8PROC_CASEFOLD, nullptr);
  return count > 1 ? std::u32string(folded.begin(), folded.begin() + count) : std::u32string{code};
}

enum class Case { lower, upper, title };

void append_code(String& out, Code code) {
  std::string bytes;
  append_utf8(bytes, static_cast<char32_t>(code));
  out += bytes;
}

void append_in_case(String& out, std::string_view text, size_t at, Case wanted) {
  const Utf8Char c = decode_utf8(text, at);
  if (wanted == Case::upper) {
    for (const char32_t part : spell_out(c.code)) {
      append_code(out, utf8proc_toupper(static_cast<Code>(part)));
    }
  } else if (wanted == Case::title) {
    if (spell_out(c.code).size() > 1) refuse("capitalizing {}", quote(text.substr(at, c.size)));
    append_code(out, utf8proc_totitle(static_cast<Code>(c.code)));
  } else if (c.code == U'İ') {
    out += "i\u0307";
  } else if (c.code == U'Σ' && ends_word(text, at, at + c.size)) {
    out += "ς";
  } else {
    append_code(out, utf8proc_tolower(static_cast<Code>(c.code)));
  }
}

/// `next_case` says how to write the character that follows the one it is given.
template <typename NextCase>
String change_case(std::string_view text, Case wanted, NextCase next_case) {
  spend(text.size());
  String out;
  for (size_t at = 0; at < text.size();) {
    const Utf8Char c = decode_utf8(text, at);
    append_in_case(out, text, at, wanted);
    wanted = next_case(c.code);
    at += c.size;
  }
  return out;
}

}  // namespace

bool is_python_space(char32_t code) { return is_white_space(code) || within(code, 0x1C, 0x1F); }

bool is_line_break(char32_t code) {
  return within(code, '\n', '\r') || within(code, 0x1C, 0x1E) || code == 0x85 ||
         within(code, 0x2028, 0x2029);
}

bool is_printable(char32_t code) {
  const utf8proc_category_t category = category_of(code);
  return code == ' ' || (category != UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS);
}

String to_upper(std::string_view text) {
  return change_case(text, Case::upper, [](char32_t) { return Case::upper; });
}

String to_lower(std::string_view text) {
  return change_case(text, Case::lower, [](char32_t) { return Case::lower; });
}

String capitalize(std::string_view text) {
  return change_case(text, Case::title, [](char32_t) { return Case::lower; });
}

String to_title(std::string_view text) {
  return change_case(text, Case::title, [](char32_t code) {
    // Some modifier letters count as having case, and utf8proc does not say which.
    if (category_of(code) == UTF8PROC_CATEGORY_LM || code == 0x345) {
      refuse("the method \"title\" on modifier letters");
    }
    return is_cased(code) ? Case::lower : Case::title;
  });
}

}  // namespace clearhead::jinja
