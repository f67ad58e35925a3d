// Python's values, as far as a template can see them.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "jinja/budget.h"

namespace clearhead::jinja {

enum class Type : uint8_t {
  undefined,
  none,
  boolean,
  integer,
  real,
  string,
  markup,  ///< A string that went through `safe`: whatever is added to it gets HTML-escaped.
  list,
  tuple,
  range,
  view,       ///< From a dict's items(), keys() or values().
  generator,  ///< From `map`, `select` and their like: always true, without a length, read once.
  dict,
  name_space,
  loop,
  macro,
  function,  ///< A global such as `range`; its text is its name.
  method,    ///< Its items are the object and the method's name.
};

class Dict;
class Value;
using Values = std::vector<Value, Metered<Value>>;

/// Cheap to copy. A value owns only values that are older than itself and never change, so
/// there are no cycles to leak; namespaces, loops and macros' scopes are owned by the evaluator.
class Value {
 public:
  Value() = default;  ///< Undefined.
  /// Undefined, and remembers the name that was looked for.
  static Value missing(const Value& name);
  static Value none() { return Value(Type::none); }
  static Value boolean(bool value);
  static Value integer(int64_t value);
  static Value real(double value);
  static Value string(String text, Type type = Type::string);
  static Value string(std::string_view text) { return string(String(text)); }
  static Value sequence(Type type, Values items);
  static Value dict(Dict entries);
  /// A namespace, loop or macro, whose `object` is of a class that the evaluator knows.
  static Value handle(Type type, std::shared_ptr<void> object);

  [[nodiscard]] Type type() const { return type_; }
  [[nodiscard]] bool is(Type type) const { return type_ == type; }
  /// As in Python, a boolean is an integer too.
  [[nodiscard]] bool is_integral() const { return is(Type::boolean) || is(Type::integer); }
  [[nodiscard]] bool is_number() const { return is_integral() || is(Type::real); }
  [[nodiscard]] bool is_text() const { return is(Type::string) || is(Type::markup); }
  /// A list, tuple or range.
  [[nodiscard]] bool is_indexed() const { return type_ >= Type::list && type_ <= Type::range; }
  [[nodiscard]] bool has_items() const { return type_ >= Type::list && type_ <= Type::generator; }
  [[nodiscard]] bool truthy() const;
  /// "a list", for messages.
  [[nodiscard]] std::string describe() const;

  // These throw if the value is of another type.
  [[nodiscard]] int64_t as_integer() const;
  [[nodiscard]] double as_real() const;
  [[nodiscard]] std::string_view text() const;
  /// For operations in which markup would behave unlike a string, and is refused.
  [[nodiscard]] std::string_view plain_text() const;
  [[nodiscard]] const Values& items() const;
  [[nodiscard]] const Dict& entries() const;

  template <typename Object>
  [[nodiscard]] Object& object() const {
    return *static_cast<Object*>(object_.get());
  }
  [[nodiscard]] bool shares_object(const Value& other) const { return object_ == other.object_; }

  /// What a loop over this value would see, as a value that has `items`.
  [[nodiscard]] Value iterate() const;
  [[nodiscard]] size_t length() const;

 private:
  explicit Value(Type type, std::shared_ptr<void> object = nullptr)
      : type_(type), object_(std::move(object)) {}
  void enclose(const Value& part);
  [[noreturn]] void mismatch(std::string_view expected) const;

  Type type_ = Type::undefined;
  int depth_ = 0;     // Of the containers inside it.
  int64_t bits_ = 0;  // An integer, or the bits of a real.
  std::shared_ptr<void> object_;
};

/// Keeps the order in which keys were first set. Keys are strings or integers.
class Dict {
 public:
  using Entry = std::pair<Value, Value>;

  [[nodiscard]] const Value* find(const Value& key) const;
  void set(const Value& key, Value value);

  [[nodiscard]] size_t size() const { return entries_.size(); }
  [[nodiscard]] auto begin() const { return entries_.begin(); }
  [[nodiscard]] auto end() const { return entries_.end(); }

  [[nodiscard]] Values keys() const;
  [[nodiscard]] Values values() const;
  [[nodiscard]] Values pairs() const;  ///< As tuples.

 private:
  using Key = std::pair<std::optional<int64_t>, std::string_view>;
  static std::optional<Key> key_of(const Value& value);

  std::vector<Entry, Metered<Entry>> entries_;
  std::map<Key, size_t, std::less<>, Metered<std::pair<const Key, size_t>>> positions_;
};

}  // namespace clearhead::jinja
