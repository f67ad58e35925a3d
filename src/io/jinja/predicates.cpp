// Jinja's tests: what may follow `is`.
#include "jinja/errors.h"
#include "jinja/filters.h"
#include "jinja/operators.h"

namespace clearhead::jinja {
namespace {

/// A test has one of the last three.
struct Predicate {
  std::string_view name;
  bool (*alone)(const Value&) = nullptr;
  bool (*with_argument)(const Value&, const Value&) = nullptr;
  std::string_view comparison;
};

template <Type kType>
bool has_type(const Value& value) {
  return value.is(kType);
}

/// Whatever has a length and can be subscripted, which an undefined value pretends to.
bool is_sequence(const Value& value) {
  return value.is_text() || value.is_indexed() || value.is(Type::dict) || value.is(Type::undefined);
}

bool is_iterable(const Value& value) {
  return is_sequence(value) || value.has_items() || value.is(Type::loop);
}

bool is_callable(const Value& value) {
  return value.is(Type::macro) || value.is(Type::function) || value.is(Type::method) ||
         value.is(Type::loop) || value.is(Type::undefined);
}

bool is_divisible(const Value& value, const Value& divisor) {
  return !calculate("%", value, divisor).truthy();
}

bool is_same(const Value& a, const Value& b) {
  if (a.type() != b.type()) return false;
  // For other types the answer depends on what the Python interpreter happens to share.
  if (!a.is(Type::none) && !a.is(Type::boolean)) refuse("\"sameas\" on {}", a.describe());
  return equal(a, b);
}

constexpr Predicate comparing(std::string_view name, std::string_view op) {
  return {name, nullptr, nullptr, op};
}

constexpr Predicate kPredicates[] = {
    {"defined", [](const Value& value) { return !value.is(Type::undefined); }},
    {"undefined", has_type<Type::undefined>},
    {"none", has_type<Type::none>},
    {"string", [](const Value& value) { return value.is_text(); }},
    {"mapping", has_type<Type::dict>},
    {"iterable", is_iterable},
    {"sequence", is_sequence},
    {"callable", is_callable},
    {"boolean", has_type<Type::boolean>},
    {"true", [](const Value& value) { return value.is(Type::boolean) && value.truthy(); }},
    {"false", [](const Value& value) { return value.is(Type::boolean) && !value.truthy(); }},
    {"number", [](const Value& value) { return value.is_number(); }},
    {"integer", has_type<Type::integer>},
    {"float", has_type<Type::real>},
    {"even", [](const Value& value) { return is_divisible(value, Value::integer(2)); }},
    {"odd", [](const Value& value) { return !is_divisible(value, Value::integer(2)); }},
    {"divisibleby", nullptr, is_divisible},
    {"sameas", nullptr, is_same},
    comparing("in", "in"),
    comparing("==", "=="),
    comparing("eq", "=="),
    comparing("equalto", "=="),
    comparing("!=", "!="),
    comparing("ne", "!="),
    comparing("<", "<"),
    comparing("lt", "<"),
    comparing("lessthan", "<"),
    comparing(">", ">"),
    comparing("gt", ">"),
    comparing("greaterthan", ">"),
    comparing("<=", "<="),
    comparing("le", "<="),
    comparing(">=", ">="),
    comparing("ge", ">="),
};

const Predicate* find_predicate(std::string_view name) {
  for (const Predicate& predicate : kPredicates) {
    if (predicate.name == name) return &predicate;
  }
  return nullptr;
}

}  // namespace

bool is_test(std::string_view name) { return find_predicate(name) != nullptr; }

bool apply_test(const Value& value, const Arguments& arguments) {
  const Predicate* predicate = find_predicate(arguments.callee);
  if (predicate == nullptr) refuse("the test {}", quote(arguments.callee));
  if (predicate->alone != nullptr) {
    arguments.require_none();
    return predicate->alone(value);
  }
  const Value other = arguments.single();
  if (predicate->with_argument != nullptr) return predicate->with_argument(value, other);
  return compare(predicate->comparison, value, other);
}

}  // namespace clearhead::jinja
