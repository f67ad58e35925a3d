#include "jinja/printing.h"

#include "base/utf8.h"
#include "jinja/characters.h"
#include "jinja/errors.h"

namespace clearhead::jinja {
namespace {

std::string python_escape(char32_t code) {
  if (code == '\n') return "\\n";
  if (code == '\r') return "\\r";
  if (code == '\t') return "\\t";
  spend(4);
  const auto number = static_cast<uint32_t>(code);
  if (code < 0x100) return fmt::format("\\x{:02x}", number);
  return code < 0x10000 ? fmt::format("\\u{:04x}", number) : fmt::format("\\U{:08x}", number);
}

void print_quoted(String& out, std::string_view text) {
  spend(text.size());
  const auto has = [&](char c) { return text.find(c) != std::string_view::npos; };
  const char mark = has('\'') && !has('"') ? '"' : '\'';
  out += mark;
  for (size_t at = 0; at < text.size();) {
    const Utf8Char c = decode_utf8(text, at);
    if (text[at] == mark || text[at] == '\\') out += '\\';
    if (is_printable(c.code)) {
      out += text.substr(at, c.size);
    } else {
      out += python_escape(c.code);
    }
    at += c.size;
  }
  out += mark;
}

/// Python's repr(value), which is how a container shows what it holds.
void print_inner(String& out, const Value& value) {
  if (value.is_text()) return print_quoted(out, value.plain_text());
  if (value.is(Type::undefined)) out += "Undefined";
  print(out, value);
}

void print_sequence(String& out, const Value& value) {
  const bool tuple = value.is(Type::tuple);
  out += tuple ? '(' : '[';
  std::string_view separator;
  for (const Value& item : value.items()) {
    out += std::exchange(separator, ", ");
    print_inner(out, item);
  }
  if (tuple && value.items().size() == 1) out += ',';
  out += tuple ? ')' : ']';
}

void print_dict(String& out, const Dict& dict) {
  out += '{';
  std::string_view separator;
  for (const Dict::Entry& entry : dict) {
    out += std::exchange(separator, ", ");
    print_inner(out, entry.first);
    out += ": ";
    print_inner(out, entry.second);
  }
  out += '}';
}

/// fmt picks the same shortest digits as Python, and switches to exponents at the same sizes.
void print_real(String& out, double number) {
  spend(4);
  const std::string digits = fmt::format("{}", number);
  out += digits;
  if (digits.find_first_of(".e") == std::string::npos) out += ".0";
}

}  // namespace

void print(String& out, const Value& value) {
  spend(1);
  switch (value.type()) {
    case Type::undefined: break;
    case Type::none: out += "None"; break;
    case Type::boolean: out += value.truthy() ? "True" : "False"; break;
    case Type::integer: out += std::to_string(value.as_integer()); break;
    case Type::real: print_real(out, value.as_real()); break;
    case Type::string:
    case Type::markup: out += value.text(); break;
    case Type::list:
    case Type::tuple: print_sequence(out, value); break;
    case Type::dict: print_dict(out, value.entries()); break;
    default: refuse("printing {}", value.describe());
  }
}

Value stringify(const Value& value) {
  if (value.is_text()) return value;
  String text;
  print(text, value);
  return Value::string(std::move(text));
}

}  // namespace clearhead::jinja
