#include "jinja/access.h"

#include <algorithm>
#include <span>

#include "base/utf8.h"
#include "jinja/errors.h"
#include "jinja/loop.h"

namespace clearhead::jinja {
namespace {

using Names = std::span<const std::string_view>;

// All of Python's names are listed, implemented or not, since `x.name` must not be undefined.
// clang-format off
constexpr std::string_view kStringAttributes[] = {
    "capitalize", "casefold", "center", "count", "encode", "endswith", "expandtabs", "find",
    "format", "format_map", "index", "isalnum", "isalpha", "isascii", "isdecimal", "isdigit",
    "isidentifier", "islower", "isnumeric", "isprintable", "isspace", "istitle", "isupper", "join",
    "ljust", "lower", "lstrip", "maketrans", "partition", "removeprefix", "removesuffix", "replace",
    "rfind", "rindex", "rjust", "rpartition", "rsplit", "rstrip", "split", "splitlines",
    "startswith", "strip", "swapcase", "title", "translate", "upper", "zfill"};
// Of numbers, ranges, views and generators, which also have several that start with gi_.
constexpr std::string_view kRefusedAttributes[] = {
    "as_integer_ratio", "bit_count", "bit_length", "close", "conjugate", "count", "denominator",
    "from_bytes", "fromhex", "hex", "imag", "index", "is_integer", "isdisjoint", "mapping",
    "numerator", "real", "send", "start", "step", "stop", "throw", "to_bytes"};
// clang-format on
constexpr std::string_view kDictAttributes[] = {"copy",  "fromkeys", "get",
                                                "items", "keys",     "values"};
constexpr std::string_view kDictMutators[] = {"clear", "pop", "popitem", "setdefault", "update"};
constexpr std::string_view kSequenceAttributes[] = {"count", "index"};

bool is_among(Names names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

/// What Python's getattr finds, if anything.
std::optional<Value> python_attribute(const Value& object, const Value& name) {
  const std::string_view key = name.text();
  if (key.starts_with("__") && key.ends_with("__")) refuse("the attribute {}", quote(key));
  bool is_method = false;
  switch (object.type()) {
    case Type::none:
    case Type::method: break;
    case Type::string: is_method = is_among(kStringAttributes, key); break;
    case Type::tuple: is_method = is_among(kSequenceAttributes, key); break;
    case Type::list: is_method = key == "copy" || is_among(kSequenceAttributes, key); break;
    case Type::dict:
      if (is_among(kDictMutators, key)) return Value::missing(name);  // The sandbox hides them.
      is_method = is_among(kDictAttributes, key);
      break;
    case Type::name_space:
      if (const Value* found = object.object<Dict>().find(name)) return *found;
      break;
    case Type::loop: return Loop::behind(object)->attribute(name);
    default:
      if ((object.is_number() || object.has_items()) && !is_among(kRefusedAttributes, key) &&
          !key.starts_with("gi_")) {
        break;
      }
      refuse("the attribute {} of {}", quote(key), object.describe());
  }
  if (is_method) return Value::sequence(Type::method, {object, name});
  return std::nullopt;
}

/// `count` positions, `step` apart.
struct Stride {
  int64_t first;
  int64_t count;
  int64_t step;
};

Value take_characters(const Value& object, Stride stride) {
  const std::string_view text = object.text();
  const auto move = [&](size_t at, int64_t by) {
    for (; by > 0; --by) at += decode_utf8(text, at).size;
    for (; by < 0; ++by) at = previous_char(text, at);
    return at;
  };
  spend_on_scan(text.size());
  String taken;
  size_t at = 0;
  for (int64_t i = 0; i < stride.count; ++i) {
    at = move(at, i == 0 ? stride.first : stride.step);
    taken += text.substr(at, decode_utf8(text, at).size);
  }
  return Value::string(std::move(taken), object.type());
}

/// What Python's subscript finds, if anything.
std::optional<Value> python_item(const Value& object, const Value& key) {
  if (object.is(Type::dict) && !key.is(Type::list) && !key.is(Type::dict)) {
    if (const Value* found = object.entries().find(key)) return *found;
  }
  if (!key.is_integral() || !(object.is_indexed() || object.is_text())) return std::nullopt;
  const auto size = static_cast<int64_t>(object.length());
  const int64_t at = key.as_integer() + (key.as_integer() < 0 ? size : 0);
  if (at < 0 || at >= size) return std::nullopt;
  return object.is_text() ? take_characters(object, {at, 1, 1}) : object.items()[at];
}

void require_defined(const Value& object) {
  if (object.is(Type::undefined)) reject("cannot look inside {}", object.describe());
}

Stride resolve_slice(int64_t size, const Value& start, const Value& stop, const Value& step) {
  const int64_t by = step.is(Type::none) ? 1 : std::clamp(step.as_integer(), -size - 1, size + 1);
  if (by == 0) reject("a slice's step cannot be zero");
  // Going backwards, the ends are the last position and the one before the first.
  const int64_t low = by > 0 ? 0 : -1;
  const int64_t high = size + low;
  const auto place = [&](const Value& bound, int64_t fallback) {
    if (bound.is(Type::none)) return fallback;
    return std::clamp(bound.as_integer() + (bound.as_integer() < 0 ? size : 0), low, high);
  };
  const int64_t first = place(start, by > 0 ? low : high);
  const int64_t end = place(stop, by > 0 ? high : low);
  return {first, std::max<int64_t>(0, (end - first + by + (by > 0 ? -1 : 1)) / by), by};
}

}  // namespace

Value get_attribute(const Value& object, const Value& name) {
  require_defined(object);
  if (std::optional<Value> found = python_attribute(object, name)) return *std::move(found);
  return python_item(object, name).value_or(Value::missing(name));
}

Value get_item(const Value& object, const Value& key) {
  require_defined(object);
  std::optional<Value> found = python_item(object, key);
  if (!found && key.is_text()) found = python_attribute(object, key);
  return found ? *std::move(found) : Value::missing(key);
}

Value get_slice(const Value& object, const Value& start, const Value& stop, const Value& step) {
  if (!object.is_indexed() && !object.is_text()) reject("cannot slice {}", object.describe());
  const Stride stride = resolve_slice(static_cast<int64_t>(object.length()), start, stop, step);
  if (object.is_text()) return take_characters(object, stride);
  Values taken;
  taken.reserve(stride.count);
  for (int64_t i = 0; i < stride.count; ++i) {
    taken.push_back(object.items()[stride.first + i * stride.step]);
  }
  return Value::sequence(object.type(), std::move(taken));
}

}  // namespace clearhead::jinja
