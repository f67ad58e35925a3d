#include "jinja/value.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/utf8.h"
#include "jinja/errors.h"

namespace clearhead::jinja {
namespace {

struct Sequence {
  Values items;
  bool was_read = false;
};

}  // namespace

Value Value::missing(const Value& name) {
  return Value(Type::undefined, name.is_text() ? name.object_ : nullptr);
}

Value Value::boolean(bool value) {
  Value result(Type::boolean);
  result.bits_ = value ? 1 : 0;
  return result;
}

Value Value::integer(int64_t value) {
  Value result(Type::integer);
  result.bits_ = value;
  return result;
}

Value Value::real(double value) {
  if (!std::isfinite(value)) refuse("numbers that are not finite");
  Value result(Type::real);
  result.bits_ = std::bit_cast<int64_t>(value);
  return result;
}

Value Value::string(String text, Type type) {
  return Value(type, make_metered<String>(std::move(text)));
}

Value Value::sequence(Type type, Values items) {
  Value result(type);
  spend(items.size());
  for (const Value& item : items) result.enclose(item);
  result.object_ = make_metered<Sequence>(Sequence{std::move(items)});
  return result;
}

Value Value::dict(Dict entries) {
  Value result(Type::dict);
  for (const Dict::Entry& entry : entries) result.enclose(entry.second);
  result.object_ = make_metered<Dict>(std::move(entries));
  return result;
}

Value Value::handle(Type type, std::shared_ptr<void> object) {
  return Value(type, std::move(object));
}

void Value::enclose(const Value& part) {
  depth_ = std::max(depth_, part.depth_ + 1);
  if (depth_ > kMaxValueDepth) {
    fail(ErrorKind::too_large, "a value is nested more than {} levels deep", kMaxValueDepth);
  }
}

bool Value::truthy() const {
  if (is(Type::undefined) || is(Type::none)) return false;
  if (is_number()) return as_real() != 0;
  if (is_text()) return !text().empty();
  if (is(Type::dict)) return entries().size() > 0;
  return !has_items() || is(Type::generator) || !items().empty();
}

std::string Value::describe() const {
  switch (type_) {
    case Type::undefined:
      return object_ ? "the undefined " + quote(object<String>()) : "an undefined value";
    case Type::none: return "none";
    case Type::boolean: return "a boolean";
    case Type::integer: return "an integer";
    case Type::real: return "a float";
    case Type::string: return "a string";
    case Type::markup: return "a string marked safe";
    case Type::list: return "a list";
    case Type::tuple: return "a tuple";
    case Type::range: return "a range";
    case Type::view: return "a view of a dict";
    case Type::generator: return "a generator";
    case Type::dict: return "a dict";
    case Type::name_space: return "a namespace";
    case Type::loop: return "a loop";
    case Type::macro: return "a macro";
    case Type::function: return "a function";
    case Type::method: return "a method";
  }
  return "";
}

void Value::mismatch(std::string_view expected) const {
  if (is(Type::loop) || is(Type::markup)) refuse("using {} as {}", describe(), expected);
  reject("expected {}, but found {}", expected, describe());
}

int64_t Value::as_integer() const {
  if (!is_integral()) mismatch("an integer");
  return bits_;
}

double Value::as_real() const {
  if (!is_number()) mismatch("a number");
  return is(Type::real) ? std::bit_cast<double>(bits_) : static_cast<double>(bits_);
}

std::string_view Value::text() const {
  if (!is_text()) mismatch("a string");
  return object<String>();
}

std::string_view Value::plain_text() const {
  if (is(Type::markup)) mismatch("a plain string");
  return text();
}

const Values& Value::items() const {
  if (!has_items() && !is(Type::method)) mismatch("a sequence");
  return object<Sequence>().items;
}

const Dict& Value::entries() const {
  if (!is(Type::dict)) mismatch("a dict");
  return object<Dict>();
}

Value Value::iterate() const {
  // Python would go on from where the first reader stopped.
  if (is(Type::generator) && std::exchange(object<Sequence>().was_read, true)) {
    refuse("reading a generator twice");
  }
  if (has_items()) return *this;
  if (is(Type::dict)) return sequence(Type::list, entries().keys());
  if (is(Type::undefined)) return sequence(Type::list, {});
  if (!is_text()) mismatch("something to loop over");
  Values characters;
  for (std::string_view rest = text(); !rest.empty();) {
    const size_t size = decode_utf8(rest, 0).size;
    characters.push_back(string(rest.substr(0, size)));
    rest.remove_prefix(size);
  }
  return sequence(Type::list, std::move(characters));
}

size_t Value::length() const {
  if (is(Type::undefined)) return 0;
  if (is(Type::dict)) return entries().size();
  if (is_indexed() || is(Type::view)) return items().size();
  if (!is_text()) mismatch("something with a length");
  spend_on_scan(text().size());
  return count_chars(text());
}

std::optional<Dict::Key> Dict::key_of(const Value& value) {
  if (value.is_integral()) return Key(value.as_integer(), "");
  if (value.is(Type::real)) refuse("a float as a key");
  if (value.is(Type::list) || value.is(Type::dict)) reject("{} cannot be a key", value.describe());
  if (!value.is_text()) return std::nullopt;
  spend_on_scan(value.text().size());
  return Key(std::nullopt, value.text());
}

const Value* Dict::find(const Value& key) const {
  const std::optional<Key> wanted = key_of(key);
  const auto found = wanted ? positions_.find(*wanted) : positions_.end();
  return found == positions_.end() ? nullptr : &entries_[found->second].second;
}

void Dict::set(const Value& key, Value value) {
  const std::optional<Key> wanted = key_of(key);
  if (!wanted) refuse("{} as a key", key.describe());
  if (const auto found = positions_.find(*wanted); found != positions_.end()) {
    entries_[found->second].second = std::move(value);
    return;
  }
  entries_.emplace_back(key, std::move(value));  // This keeps alive the text that `wanted` views.
  positions_.emplace(*wanted, entries_.size() - 1);
}

Values Dict::keys() const {
  Values keys;
  for (const Entry& entry : entries_) keys.push_back(entry.first);
  return keys;
}

Values Dict::values() const {
  Values values;
  for (const Entry& entry : entries_) values.push_back(entry.second);
  return values;
}

Values Dict::pairs() const {
  Values pairs;
  for (const Entry& entry : entries_) {
    pairs.push_back(Value::sequence(Type::tuple, {entry.first, entry.second}));
  }
  return pairs;
}

}  // namespace clearhead::jinja
