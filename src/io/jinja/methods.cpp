#include "jinja/methods.h"

#include <algorithm>

#include "base/utf8.h"
#include "jinja/characters.h"
#include "jinja/errors.h"
#include "jinja/python_string.h"

namespace clearhead::jinja {
namespace {

Value strip_method(std::string_view text, const Arguments& arguments) {
  const Value characters = arguments.bind({{"", Value::none()}})[0];
  const CharacterSet set = characters.is(Type::none) ? CharacterSet() : characters.text();
  if (arguments.callee != "rstrip") text = strip_left(text, set);
  if (arguments.callee != "lstrip") text = strip_right(text, set);
  return Value::string(text);
}

Value split_method(std::string_view text, const Arguments& arguments) {
  const Values given = arguments.bind({{"sep", Value::none()}, {"maxsplit", Value::integer(-1)}});
  const int64_t limit = given[1].as_integer();
  return Value::sequence(Type::list, given[0].is(Type::none)
                                         ? split_at_spaces(text, limit)
                                         : split_at(text, given[0].text(), limit));
}

bool has_affix(std::string_view text, const Value& affix, bool at_start) {
  spend_on_bulk(affix.text().size());
  return at_start ? text.starts_with(affix.text()) : text.ends_with(affix.text());
}

Value affix_method(std::string_view text, const Value& affixes, bool at_start) {
  const auto fits = [&](const Value& affix) { return has_affix(text, affix, at_start); };
  if (!affixes.is(Type::tuple)) return Value::boolean(fits(affixes));
  return Value::boolean(std::any_of(affixes.items().begin(), affixes.items().end(), fits));
}

Value remove_affix(std::string_view text, const Value& affix, bool at_start) {
  const size_t size = has_affix(text, affix, at_start) ? affix.text().size() : 0;
  return Value::string(text.substr(at_start ? size : 0, text.size() - size));
}

Value find_method(std::string_view text, const Value& part) {
  const size_t at = find_text(text, part.text());
  if (at == kNotFound) return Value::integer(-1);
  spend_on_scan(at);
  return Value::integer(static_cast<int64_t>(count_chars(text.substr(0, at))));
}

Value count_method(const Value& object, const Value& part) {
  const size_t count = part.text().empty() ? object.length() + 1
                                           : split_at(object.text(), part.text(), -1).size() - 1;
  return Value::integer(static_cast<int64_t>(count));
}

Value join_method(std::string_view separator, const Value& parts) {
  const Value all = parts.iterate();
  spend(all.items().size());
  String joined;
  std::string_view before;
  for (const Value& part : all.items()) {
    joined.append(std::exchange(before, separator)).append(part.text());
  }
  return Value::string(std::move(joined));
}

std::optional<Value> string_method(const Value& object, const Arguments& arguments) {
  const std::string_view name = arguments.callee;
  const std::string_view text = object.text();
  const auto recased = [&](String (*change)(std::string_view)) {
    arguments.require_none();
    return Value::string(change(text));
  };
  if (name == "strip" || name == "lstrip" || name == "rstrip") return strip_method(text, arguments);
  if (name == "split") return split_method(text, arguments);
  if (name == "startswith") return affix_method(text, arguments.single(), true);
  if (name == "endswith") return affix_method(text, arguments.single(), false);
  if (name == "removeprefix") return remove_affix(text, arguments.single(), true);
  if (name == "removesuffix") return remove_affix(text, arguments.single(), false);
  if (name == "find") return find_method(text, arguments.single());
  if (name == "count") return count_method(object, arguments.single());
  if (name == "join") return join_method(text, arguments.single());
  if (name == "upper") return recased(to_upper);
  if (name == "lower") return recased(to_lower);
  if (name == "capitalize") return recased(capitalize);
  if (name == "title") return recased(to_title);
  if (name == "splitlines") {
    arguments.require_none();
    return Value::sequence(Type::list, split_lines(text));
  }
  if (name == "replace") {
    const Values given = arguments.bind({{""}, {""}, {"", Value::integer(-1)}});
    return Value::string(
        replace_text(text, given[0].text(), given[1].text(), given[2].as_integer()));
  }
  return std::nullopt;
}

std::optional<Value> dict_method(const Dict& dict, const Arguments& arguments) {
  const std::string_view name = arguments.callee;
  const auto view = [&](Values items) {
    arguments.require_none();
    return Value::sequence(Type::view, std::move(items));
  };
  if (name == "items") return view(dict.pairs());
  if (name == "keys") return view(dict.keys());
  if (name == "values") return view(dict.values());
  if (name == "get") {
    const Values given = arguments.bind({{""}, {"", Value::none()}});
    const Value* found = dict.find(given[0]);
    return found != nullptr ? *found : given[1];
  }
  return std::nullopt;
}

}  // namespace

Value call_method(const Value& object, const Arguments& arguments) {
  std::optional<Value> result;
  if (object.is(Type::string)) result = string_method(object, arguments);
  if (object.is(Type::dict)) result = dict_method(object.entries(), arguments);
  if (!result) refuse("the method {} of {}", quote(arguments.callee), object.describe());
  return *std::move(result);
}

}  // namespace clearhead::jinja
