// The filters that take a value as a whole.
#include <cmath>

#include "base/string_util.h"
#include "base/utf8.h"
#include "jinja/characters.h"
#include "jinja/errors.h"
#include "jinja/filters.h"
#include "jinja/json.h"
#include "jinja/operators.h"
#include "jinja/printing.h"
#include "jinja/python_string.h"
#include "text/unicode.h"

namespace clearhead::jinja {
namespace {

Value default_filter(const Value& value, const Arguments& arguments) {
  const Values given =
      arguments.bind({{"default_value", Value::string(String())}, {"boolean", Value::none()}});
  return value.is(Type::undefined) || (given[1].truthy() && !value.truthy()) ? given[0] : value;
}

Value string_filter(const Value& value, const Arguments& arguments) {
  arguments.require_none();
  return stringify(value);
}

Value safe_filter(const Value& value, const Arguments& arguments) {
  return Value::string(String(string_filter(value, arguments).text()), Type::markup);
}

template <String (*kChange)(std::string_view)>
Value case_filter(const Value& value, const Arguments& arguments) {
  const Value text = string_filter(value, arguments);
  return Value::string(kChange(text.text()), text.type());
}

/// Unlike str.title, this starts a word only after a space, a hyphen or an opening bracket.
Value title_filter(const Value& value, const Arguments& arguments) {
  constexpr std::u32string_view kOpeners = U"-({[<";
  const Value whole = string_filter(value, arguments);
  String out;
  for (std::string_view rest = whole.text(); !rest.empty();) {
    size_t end = 0;
    for (bool inside = true; inside && end < rest.size();) {
      const Utf8Char c = decode_utf8(rest, end);
      inside = !is_python_space(c.code) && kOpeners.find(c.code) == std::u32string_view::npos;
      end += c.size;
    }
    const size_t initial = decode_utf8(rest, 0).size;
    out += to_upper(rest.substr(0, initial));
    out += to_lower(rest.substr(initial, end - initial));
    rest.remove_prefix(end);
  }
  return Value::string(std::move(out));
}

Value trim_filter(const Value& value, const Arguments& arguments) {
  const Value characters = arguments.bind({{"chars", Value::none()}})[0];
  const Value text = stringify(value);
  if (characters.is(Type::none)) return Value::string(String(strip(text.text())), text.type());
  return Value::string(strip(text.plain_text(), characters.text()));
}

Value replace_filter(const Value& value, const Arguments& arguments) {
  const Values given = arguments.bind({{"old"}, {"new"}, {"count", Value::none()}});
  return Value::string(replace_text(stringify(value).text(), stringify(given[0]).text(),
                                    stringify(given[1]).text(),
                                    given[2].is(Type::none) ? -1 : given[2].as_integer()));
}

/// An indent is given as itself, or as a number of spaces.
Value indentation(const Value& width) {
  return width.is_text() ? width : calculate("*", Value::string(String(" ")), width);
}

Value indent_filter(const Value& value, const Arguments& arguments) {
  const Values given = arguments.bind(
      {{"width", Value::integer(4)}, {"first", Value::none()}, {"blank", Value::none()}});
  const Value indent = indentation(given[0]);
  const Values lines = split_lines(String(value.plain_text()).append("\n"));
  String out;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (i > 0) out += '\n';
    if (i == 0 ? given[1].truthy() : given[2].truthy() || lines[i].truthy()) {
      out += indent.plain_text();
    }
    out += lines[i].text();
  }
  return Value::string(std::move(out));
}

/// transformers' own `tojson`, which is json.dumps.
Value tojson_filter(const Value& value, const Arguments& arguments) {
  const Value none = Value::none();
  const Values given = arguments.bind(
      {{"ensure_ascii", none}, {"indent", none}, {"separators", none}, {"sort_keys", none}});
  JsonStyle style{.ascii_only = given[0].truthy(), .sort_keys = given[3].truthy()};
  const Value indent = given[1].is(Type::none) ? none : indentation(given[1]);
  if (indent.is_text()) {
    style.indent = indent.plain_text();
    style.after_item = ",";
  }
  const Value separators = given[2].is(Type::none) ? none : given[2].iterate();
  if (separators.has_items()) {
    if (separators.items().size() != 2) reject("\"tojson\" needs two separators");
    style.after_item = separators.items()[0].plain_text();
    style.after_key = separators.items()[1].plain_text();
  }
  return Value::string(to_json(value, style));
}

/// What Python's float() makes of a value, as an integer where that is exact; none if it fails.
Value read_number(const Value& value) {
  if (value.is(Type::undefined)) reject("{} is not a number", value.describe());
  if (!value.is_text()) return value.is_number() ? value : Value::none();
  std::string_view text = value.text();
  spend(text.size());
  text.remove_prefix(skip_white_space(text, 0));
  text = text.substr(0, skip_white_space_back(text, text.size()));
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  if (const auto whole = parse_integer(text); whole && *whole != 0) return Value::integer(*whole);
  if (const auto real = parse_number(text)) return Value::real(*real);
  // Python reads more: 1_000, 1e999, inf, nan and the digits of other scripts.
  const std::string lower = ascii_lower(text);
  const bool has_letters = lower.find_first_of("bcdghjklmopqrsuvwxz") != std::string::npos;
  if (!has_letters && !text.empty()) refuse("reading {} as a number", quote(text));
  return Value::none();
}

Value int_filter(const Value& value, const Arguments& arguments) {
  Value fallback = arguments.bind({{"default", Value::integer(0)}})[0];
  const Value number = read_number(value);
  if (number.is(Type::none)) return fallback;
  if (number.is_integral()) return Value::integer(number.as_integer());
  if (std::abs(number.as_real()) >= 0x1p63) refuse("integers beyond 64 bits");
  return Value::integer(static_cast<int64_t>(number.as_real()));
}

Value float_filter(const Value& value, const Arguments& arguments) {
  const Value fallback = arguments.bind({{"default", Value::real(0)}})[0];
  const Value number = read_number(value);
  return number.is(Type::none) ? fallback : Value::real(number.as_real());
}

Value abs_filter(const Value& value, const Arguments& arguments) {
  arguments.require_none();
  return apply_sign(std::signbit(value.as_real()) ? "-" : "+", value);
}

constexpr Filter kScalarFilters[] = {
    {"abs", abs_filter},
    {"capitalize", case_filter<capitalize>},
    {"d", default_filter},
    {"default", default_filter},
    {"float", float_filter},
    {"indent", indent_filter},
    {"int", int_filter},
    {"lower", case_filter<to_lower>},
    {"replace", replace_filter},
    {"safe", safe_filter},
    {"string", string_filter},
    {"title", title_filter},
    {"tojson", tojson_filter},
    {"trim", trim_filter},
    {"upper", case_filter<to_upper>},
};

}  // namespace

std::span<const Filter> scalar_filters() { return kScalarFilters; }

}  // namespace clearhead::jinja
