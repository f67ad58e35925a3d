#include "jinja/python_string.h"

#include "base/utf8.h"
#include "jinja/characters.h"
#include "jinja/errors.h"

namespace clearhead::jinja {
namespace {

bool is_stripped(std::string_view character, CharacterSet set) {
  spend(1);
  if (set) return find_text(*set, character) != kNotFound;
  return is_python_space(decode_utf8(character, 0).code);
}

size_t find_character(std::string_view text, bool (*wanted)(char32_t)) {
  size_t at = 0;
  while (at < text.size()) {
    const Utf8Char c = decode_utf8(text, at);
    if (wanted(c.code)) break;
    at += c.size;
  }
  spend_on_scan(at);
  return at;
}

}  // namespace

size_t find_text(std::string_view text, std::string_view part, size_t from) {
  if (part.empty()) return from;
  // string_view::find can take quadratic time, so each try is paid for here.
  while (true) {
    const size_t at = text.find(part.front(), from);
    spend_on_bulk((at == kNotFound ? text.size() : at + part.size()) - from);
    if (at == kNotFound || text.substr(at).starts_with(part)) return at;
    from = at + 1;
  }
}

std::string_view strip_left(std::string_view text, CharacterSet set) {
  while (!text.empty()) {
    const size_t size = decode_utf8(text, 0).size;
    if (!is_stripped(text.substr(0, size), set)) break;
    text.remove_prefix(size);
  }
  return text;
}

std::string_view strip_right(std::string_view text, CharacterSet set) {
  while (!text.empty()) {
    const size_t last = previous_char(text, text.size());
    if (!is_stripped(text.substr(last), set)) break;
    text = text.substr(0, last);
  }
  return text;
}

std::string_view strip(std::string_view text, CharacterSet set) {
  return strip_right(strip_left(text, set), set);
}

Values split_at(std::string_view text, std::string_view separator, int64_t limit) {
  if (separator.empty()) reject("the separator is empty");
  Values pieces;
  while (std::ssize(pieces) != limit) {
    const size_t at = find_text(text, separator);
    if (at == kNotFound) break;
    pieces.push_back(Value::string(text.substr(0, at)));
    text.remove_prefix(at + separator.size());
  }
  pieces.push_back(Value::string(text));
  return pieces;
}

Values split_at_spaces(std::string_view text, int64_t limit) {
  Values pieces;
  for (text = strip_left(text); !text.empty();) {
    const bool last = std::ssize(pieces) == limit;
    const size_t end = last ? text.size() : find_character(text, is_python_space);
    pieces.push_back(Value::string(text.substr(0, end)));
    text = strip_left(text.substr(end));
  }
  return pieces;
}

String replace_text(std::string_view text, std::string_view from, std::string_view to,
                    int64_t limit) {
  String out;
  for (int64_t done = 0; done != limit; ++done) {
    spend(1);
    const size_t at = find_text(text, from);
    if (at == kNotFound) break;
    out.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
    if (!from.empty()) continue;
    // An empty `from` matches before each character, and at the end.
    if (text.empty()) break;
    const size_t size = decode_utf8(text, 0).size;
    out += text.substr(0, size);
    text.remove_prefix(size);
  }
  out += text;
  return out;
}

Values split_lines(std::string_view text) {
  Values lines;
  while (!text.empty()) {
    const size_t end = find_character(text, is_line_break);
    lines.push_back(Value::string(text.substr(0, end)));
    text.remove_prefix(end);
    if (!text.empty()) text.remove_prefix(text.starts_with("\r\n") ? 2 : decode_utf8(text, 0).size);
  }
  return lines;
}

String escape_html(std::string_view text) {
  spend_on_scan(text.size());
  String out;
  for (const char c : text) {
    switch (c) {
      case '&': out += "&amp;"; break;
      case '<': out += "&lt;"; break;
      case '>': out += "&gt;"; break;
      case '"': out += "&#34;"; break;
      case '\'': out += "&#39;"; break;
      default: out += c;
    }
  }
  return out;
}

}  // namespace clearhead::jinja
