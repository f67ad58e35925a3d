// The filters that go through a value's items.
#include <algorithm>

#include "base/string_util.h"
#include "jinja/access.h"
#include "jinja/characters.h"
#include "jinja/errors.h"
#include "jinja/filters.h"
#include "jinja/operators.h"
#include "jinja/printing.h"
#include "jinja/python_string.h"

namespace clearhead::jinja {
namespace {

Values items_of(const Value& value) {
  const Value all = value.iterate();
  spend(all.items().size());
  return all.items();
}

/// The keys in an attribute such as "function.name" or "calls.0".
Values attribute_path(const Value& attribute) {
  if (attribute.is(Type::none)) return {};
  if (!attribute.is_text()) return {attribute};
  spend_on_scan(attribute.text().size());
  Values keys = split_at(attribute.text(), ".", -1);
  for (Value& key : keys) {
    const std::optional<long long> index = parse_integer(key.text());
    if (index && !key.text().starts_with('-')) key = Value::integer(*index);
  }
  return keys;
}

Value follow(Value item, const Values& path, const Value& fallback = Value::none()) {
  spend(1 + path.size());
  for (const Value& key : path) {
    item = get_item(item, key);
    if (item.is(Type::undefined) && !fallback.is(Type::none)) item = fallback;
  }
  return item;
}

/// What an item is compared by. Jinja ignores case unless it is told not to.
Value sort_key(const Value& item, const Values& path, const Value& case_sensitive) {
  const Value key = follow(item, path);
  return key.is_text() && !case_sensitive.truthy() ? Value::string(to_lower(key.text())) : key;
}

Value sort_by(const Values& items, const Values& keys, bool descending) {
  std::vector<size_t, Metered<size_t>> order(items.size());
  for (size_t i = 0; i < order.size(); ++i) order[i] = i;
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    return descending ? less(keys[b], keys[a]) : less(keys[a], keys[b]);
  });
  Values sorted;
  for (const size_t i : order) sorted.push_back(items[i]);
  return Value::sequence(Type::list, std::move(sorted));
}

Value length_filter(const Value& value, const Arguments& arguments) {
  arguments.require_none();
  return Value::integer(static_cast<int64_t>(value.length()));
}

Value list_filter(const Value& value, const Arguments& arguments) {
  arguments.require_none();
  return Value::sequence(Type::list, items_of(value));
}

Value items_filter(const Value& value, const Arguments& arguments) {
  arguments.require_none();
  return Value::sequence(Type::generator,
                         value.is(Type::undefined) ? Values() : value.entries().pairs());
}

Value first_filter(const Value& value, const Arguments& arguments) {
  arguments.require_none();
  if (value.is(Type::string)) return get_item(value, Value::integer(0));
  const Value all = value.iterate();
  return all.items().empty() ? Value() : all.items().front();
}

Value last_filter(const Value& value, const Arguments& arguments) {
  arguments.require_none();
  if (value.is(Type::generator)) reject("a generator has no last item");
  if (value.is_text()) return get_item(value, Value::integer(-1));
  const Value all = value.iterate();
  return all.items().empty() ? Value() : all.items().back();
}

Value reverse_filter(const Value& value, const Arguments& arguments) {
  arguments.require_none();
  if (value.is_text()) return get_slice(value, Value::none(), Value::none(), Value::integer(-1));
  Values items = items_of(value);
  std::reverse(items.begin(), items.end());
  return Value::sequence(value.is(Type::generator) ? Type::list : Type::generator,
                         std::move(items));
}

Value join_filter(const Value& value, const Arguments& arguments) {
  const Values given = arguments.bind({{"d", Value()}, {"attribute", Value::none()}});
  const Value separator = stringify(given[0]);
  const Values path = attribute_path(given[1]);
  String joined;
  std::string_view before;
  for (const Value& item : items_of(value)) {
    joined += std::exchange(before, separator.text());
    print(joined, follow(item, path));
  }
  return Value::string(std::move(joined));
}

Value map_filter(const Value& value, const Arguments& arguments) {
  if (!value.truthy()) return Value::sequence(Type::generator, {});
  Values items = items_of(value);
  if (arguments.positional.empty()) {
    const Values given = arguments.bind({{"attribute"}, {"default", Value::none()}});
    const Values path = attribute_path(given[0]);
    for (Value& item : items) item = follow(item, path, given[1]);
  } else {
    const Arguments inner = arguments.pass_on(1, arguments.positional[0].text());
    for (Value& item : items) item = apply_filter(item, inner);
  }
  return Value::sequence(Type::generator, std::move(items));
}

/// select, reject, selectattr and rejectattr.
Value select_filter(const Value& value, const Arguments& arguments) {
  if (!value.truthy()) return Value::sequence(Type::generator, {});
  const Values& given = arguments.positional;
  const size_t test_at = arguments.callee.ends_with("attr") ? 1 : 0;
  if (given.size() < test_at) reject("{} needs an attribute", quote(arguments.callee));
  const Values path = test_at == 1 ? attribute_path(given[0]) : Values();
  const bool has_test = given.size() > test_at;
  const Arguments test =
      has_test ? arguments.pass_on(test_at + 1, given[test_at].text()) : Arguments();
  Values kept;
  for (const Value& item : items_of(value)) {
    const Value subject = follow(item, path);
    const bool passes = has_test ? apply_test(subject, test) : subject.truthy();
    if (passes == arguments.callee.starts_with("select")) kept.push_back(item);
  }
  return Value::sequence(Type::generator, std::move(kept));
}

Value sort_filter(const Value& value, const Arguments& arguments) {
  const Value none = Value::none();
  const Values given =
      arguments.bind({{"reverse", none}, {"case_sensitive", none}, {"attribute", none}});
  if (given[2].is_text() && find_text(given[2].text(), ",") != kNotFound) {
    refuse("\"sort\" by several attributes");
  }
  const Values path = attribute_path(given[2]);
  const Values items = items_of(value);
  Values keys;
  for (const Value& item : items) {
    // Jinja wraps each key in a list, so that equal keys need no order.
    keys.push_back(Value::sequence(Type::list, {sort_key(item, path, given[1])}));
  }
  return sort_by(items, keys, given[0].truthy());
}

Value dictsort_filter(const Value& value, const Arguments& arguments) {
  const Value none = Value::none();
  const Values given = arguments.bind(
      {{"case_sensitive", none}, {"by", Value::string(String("key"))}, {"reverse", none}});
  const std::string_view by = given[1].text();
  if (by != "key" && by != "value") reject("\"dictsort\" sorts by key or by value");
  const Values pairs = value.entries().pairs();
  Values keys;
  for (const Value& pair : pairs) {
    keys.push_back(sort_key(pair.items()[by == "key" ? 0 : 1], {}, given[0]));
  }
  return sort_by(pairs, keys, given[2].truthy());
}

Value unique_filter(const Value& value, const Arguments& arguments) {
  const Values given =
      arguments.bind({{"case_sensitive", Value::none()}, {"attribute", Value::none()}});
  const Values path = attribute_path(given[1]);
  Dict firsts;
  for (const Value& item : items_of(value)) {
    const Value key = sort_key(item, path, given[0]);
    if (firsts.find(key) == nullptr) firsts.set(key, item);
  }
  return Value::sequence(Type::generator, firsts.values());
}

/// min and max.
Value extreme_filter(const Value& value, const Arguments& arguments) {
  const Values given =
      arguments.bind({{"case_sensitive", Value::none()}, {"attribute", Value::none()}});
  const Values path = attribute_path(given[1]);
  const std::string_view beats = arguments.callee == "min" ? "<" : ">";
  Value best;
  std::optional<Value> best_key;
  for (const Value& item : items_of(value)) {
    const Value key = sort_key(item, path, given[0]);
    if (best_key && !compare(beats, key, *best_key)) continue;
    best = item;
    best_key = key;
  }
  return best;
}

constexpr Filter kSequenceFilters[] = {
    {"count", length_filter},      {"dictsort", dictsort_filter}, {"first", first_filter},
    {"items", items_filter},       {"join", join_filter},         {"last", last_filter},
    {"length", length_filter},     {"list", list_filter},         {"map", map_filter},
    {"max", extreme_filter},       {"min", extreme_filter},       {"reject", select_filter},
    {"rejectattr", select_filter}, {"reverse", reverse_filter},   {"select", select_filter},
    {"selectattr", select_filter}, {"sort", sort_filter},         {"unique", unique_filter},
};

}  // namespace

std::span<const Filter> sequence_filters() { return kSequenceFilters; }

}  // namespace clearhead::jinja
