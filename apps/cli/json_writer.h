#pragma once

#include <concepts>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "clearhead/clearhead.hpp"

namespace clearhead::cli {

/// Streams one JSON object to stdout. Attention can be gigabytes, so no tree is built first.
class JsonWriter {
 public:
  JsonWriter() { open('{'); }
  /// Starts with the fields that say where a result came from.
  JsonWriter(const Origin& origin, const std::string& dtype);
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
  void value(std::integral auto number) { literal(std::to_string(number)); }
  template <typename Item>
  void value(const std::vector<Item>& items) {
    list(items, [this](const Item& item) { value(item); });
  }
  template <typename Item>
  void value(const std::optional<Item>& item) {
    item ? value(*item) : null();
  }

 private:
  void literal(std::string_view text);
  const float* nested(const float* data, std::span<const size_t> shape);

  std::string buffer_;
  bool needs_comma_ = false;
};

}  // namespace clearhead::cli
