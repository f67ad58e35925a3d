#include "jinja/operators.h"

#include <algorithm>
#include <cmath>

#include "jinja/errors.h"
#include "jinja/printing.h"
#include "jinja/python_string.h"

namespace clearhead::jinja {
namespace {

[[noreturn]] void reject_operands(std::string_view op, const Value& a, const Value& b) {
  if (a.is(Type::view) || b.is(Type::view)) refuse("{} on a view of a dict", op);
  reject("cannot apply {} to {} and {}", op, a.describe(), b.describe());
}

/// Python mixes integers and floats without rounding the integer first.
double exact_real(const Value& number) {
  constexpr int64_t kLargest = int64_t{1} << 53;
  if (number.is_integral() && (number.as_integer() > kLargest || number.as_integer() < -kLargest)) {
    refuse("dividing an integer beyond 2^53, or comparing it with a float");
  }
  return number.as_real();
}

bool is_list_or_tuple(const Value& value) { return value.is(Type::list) || value.is(Type::tuple); }

bool equal_dicts(const Dict& a, const Dict& b) {
  return a.size() == b.size() && std::all_of(a.begin(), a.end(), [&](const Dict::Entry& entry) {
           const Value* other = b.find(entry.first);
           return other != nullptr && equal(entry.second, *other);
         });
}

Value calculate_integers(std::string_view op, int64_t a, int64_t b) {
  int64_t result = 0;
  bool overflow = false;
  if (op == "+") {
    overflow = __builtin_add_overflow(a, b, &result);
  } else if (op == "-") {
    overflow = __builtin_sub_overflow(a, b, &result);
  } else if (op == "*") {
    overflow = __builtin_mul_overflow(a, b, &result);
  } else if (b == 0) {
    reject("division by zero");
  } else if (b == -1) {  // Dividing the lowest integer by it would trap.
    overflow = op == "//" && __builtin_sub_overflow(0, a, &result);
  } else {
    // C++ rounds the quotient towards zero, and Python rounds it down.
    const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
    result = op == "//" ? a / b - (rounded_up ? 1 : 0) : a % b + (rounded_up ? b : 0);
  }
  if (overflow) refuse("integers beyond 64 bits");
  return Value::integer(result);
}

Value calculate_numbers(std::string_view op, const Value& a, const Value& b) {
  if (op == "/") {
    if (b.as_real() == 0) reject("division by zero");
    return Value::real(exact_real(a) / exact_real(b));
  }
  if (a.is_integral() && b.is_integral()) {
    return calculate_integers(op, a.as_integer(), b.as_integer());
  }
  if (op == "+") return Value::real(a.as_real() + b.as_real());
  if (op == "-") return Value::real(a.as_real() - b.as_real());
  if (op == "*") return Value::real(a.as_real() * b.as_real());
  refuse("{} on floats", op);
}

Value concatenate(std::string_view a, std::string_view b, Type type) {
  String text;
  text.reserve(a.size() + b.size());
  text.append(a).append(b);
  return Value::string(std::move(text), type);
}

Value add_texts(const Value& a, const Value& b) {
  if (a.type() == b.type()) return concatenate(a.text(), b.text(), a.type());
  if (a.is(Type::markup)) return concatenate(a.text(), escape_html(b.text()), Type::markup);
  return concatenate(escape_html(a.text()), b.text(), Type::markup);
}

Value repeat(const Value& pattern, int64_t times) {
  const size_t size = pattern.is_text() ? pattern.text().size() : pattern.items().size();
  const size_t count = size == 0 ? 0 : std::clamp<int64_t>(times, 0, kMaxMemoryBytes + 1);
  if (pattern.is_text()) {
    String text;
    text.reserve(size * count);
    spend_on_scan(count);
    for (size_t i = 0; i < count; ++i) text += pattern.text();
    return Value::string(std::move(text), pattern.type());
  }
  Values items;
  items.reserve(size * count);
  spend(size * count);
  for (size_t i = 0; i < size * count; ++i) items.push_back(pattern.items()[i % size]);
  return Value::sequence(pattern.type(), std::move(items));
}

}  // namespace

bool equal(const Value& a, const Value& b) {
  spend(1);
  if (a.is_integral() && b.is_integral()) return a.as_integer() == b.as_integer();
  if (a.is_number() && b.is_number()) return exact_real(a) == exact_real(b);
  if (a.is_text() && b.is_text()) {
    spend_on_bulk(std::min(a.text().size(), b.text().size()));
    return a.text() == b.text();
  }
  if (a.type() != b.type()) return false;
  if (a.is(Type::undefined) || a.shares_object(b)) return true;
  if (a.is_indexed()) {
    return std::equal(a.items().begin(), a.items().end(), b.items().begin(), b.items().end(),
                      equal);
  }
  if (a.is(Type::dict)) return equal_dicts(a.entries(), b.entries());
  if (a.is(Type::name_space)) return false;
  refuse("comparing {} with another", a.describe());
}

bool less(const Value& a, const Value& b) {
  spend(1);
  if (a.is_integral() && b.is_integral()) return a.as_integer() < b.as_integer();
  if (a.is_number() && b.is_number()) return exact_real(a) < exact_real(b);
  if (a.is_text() && b.is_text()) {
    spend_on_bulk(std::min(a.text().size(), b.text().size()));
    return a.text() < b.text();  // UTF-8 sorts as its code points do.
  }
  if (a.type() != b.type() || !is_list_or_tuple(a)) reject_operands("< or >", a, b);
  const Values& left = a.items();
  const Values& right = b.items();
  for (size_t i = 0; i < left.size() && i < right.size(); ++i) {
    if (!equal(left[i], right[i])) return less(left[i], right[i]);
  }
  return left.size() < right.size();
}

bool contains(const Value& container, const Value& item) {
  if (container.is_text()) return find_text(container.text(), item.text()) != kNotFound;
  if (container.is(Type::dict)) return container.entries().find(item) != nullptr;
  const Value all = container.iterate();
  return std::any_of(all.items().begin(), all.items().end(),
                     [&](const Value& other) { return equal(item, other); });
}

bool compare(std::string_view op, const Value& a, const Value& b) {
  if (op == "==") return equal(a, b);
  if (op == "!=") return !equal(a, b);
  if (op == "<") return less(a, b);
  if (op == ">") return less(b, a);
  if (op == "<=") return !less(b, a);
  if (op == ">=") return !less(a, b);
  return contains(b, a) == (op == "in");
}

Value calculate(std::string_view op, const Value& a, const Value& b) {
  if (op == "~") return concatenate(stringify(a).text(), stringify(b).text(), Type::string);
  if (a.is_number() && b.is_number()) return calculate_numbers(op, a, b);
  if (op == "+" && a.is_text() && b.is_text()) return add_texts(a, b);
  if (op == "+" && a.type() == b.type() && is_list_or_tuple(a)) {
    Values items = a.items();
    items.insert(items.end(), b.items().begin(), b.items().end());
    return Value::sequence(a.type(), std::move(items));
  }
  if (op == "*") {
    if (b.is_integral() && (a.is_text() || is_list_or_tuple(a))) return repeat(a, b.as_integer());
    if (a.is_integral() && (b.is_text() || is_list_or_tuple(b))) return repeat(b, a.as_integer());
  }
  if (op == "%" && a.is_text()) refuse("formatting a string with %");
  reject_operands(op, a, b);
}

Value apply_sign(std::string_view op, const Value& number) {
  if (number.is_integral()) return calculate_integers(op, 0, number.as_integer());
  return Value::real(op == "-" ? -number.as_real() : number.as_real());
}

}  // namespace clearhead::jinja
