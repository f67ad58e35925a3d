#pragma once

#include <concepts>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "clearhead/array.hpp"

namespace clearhead {

/// Streams one JSON object to a sink. Attention can be gigabytes, so no tree is built first.
class JsonWriter {
 public:
  using Output = std::function<void(std::string_view)>;

  explicit JsonWriter(Output output) : output_(std::move(output)) { open('{'); }
  void finish();

  JsonWriter& key(std::string_view name);
  void open(char bracket);
  void close(char bracket);

  template <typename Value>
  void field(std::string_view name, const Value& content) {
    key(name).value(content);
  }

  /// A list with what write(item) writes for each item.
  template <typename Items, typename Write>
  void list(const Items& items, Write write) {
    open('[');
    for (const auto& item : items) write(item);
    close(']');
  }

  /// A list of objects, each with the fields that write(item) writes.
  template <typename Items, typename Write>
  void objects(const Items& items, Write write) {
    list(items, [&](const auto& item) {
      open('{');
      write(item);
      close('}');
    });
  }

  void null() { literal("null"); }
  void value(std::string_view text);
  void value(float number);  ///< NaN and infinities become null.
  void value(double number);
  void value(const Array& array) { nested(array.data(), array.shape()); }
  /// What lies at `index` of the first axis.
  void slice(const Array& array, size_t index) {
    nested(array.data() + index * (array.size() / array.shape()[0]),
           std::span(array.shape()).subspan(1));
  }
  template <std::integral Whole>
  void value(Whole number) {
    literal(std::same_as<Whole, bool> ? (number ? "true" : "false") : std::to_string(number));
  }
  template <typename Item>
  void value(const std::vector<Item>& items) {
    list(items, [this](const Item& item) { value(item); });
  }
  template <typename Item>
  void value(const std::optional<Item>& item) {
    item ? value(*item) : null();
  }

  /// A value that is JSON already.
  void literal(std::string_view text);

 private:
  const float* nested(const float* data, std::span<const size_t> shape);

  Output output_;
  std::string buffer_;
  bool needs_comma_ = false;
};

}  // namespace clearhead
