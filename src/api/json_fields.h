// Any result as JSON, from its table of fields.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/enum_names.h"
#include "api/result_fields.h"
#include "formats/json_writer.h"

namespace clearhead {

/// Writes results to a JsonWriter, without the fields that `omit` names, at any depth.
class ResultWriter {
 public:
  explicit ResultWriter(JsonWriter& json, std::vector<std::string_view> omit = {})
      : json_(json), omit_(std::move(omit)) {}

  /// Adds a result's fields to the object that is open.
  void fields(const auto& result) {
    for_each_field(result, [this](std::string_view name, const auto& field) {
      if (std::ranges::count(omit_, name) > 0) return;
      json_.key(name);
      this->value(field);
    });
  }

  template <typename Value>
  void value(const Value& content) {
    if constexpr (AnyEnum<Value>) {
      json_.value(name_of(content));
    } else if constexpr (requires { json_.value(content); }) {  // A number, a string or an Array.
      json_.value(content);
    } else {
      json_.open('{');
      fields(content);
      json_.close('}');
    }
  }

  template <typename Item>
  void value(const std::optional<Item>& item) {
    item ? value(*item) : json_.null();
  }

  template <typename Item>
  void value(const std::vector<Item>& items) {
    json_.list(items, [this](const Item& item) { this->value(item); });
  }

  template <typename Item>
  void value(const std::map<std::string, Item>& entries) {
    json_.open('{');
    for (const auto& [name, item] : entries) {
      json_.key(name);
      value(item);
    }
    json_.close('}');
  }

 private:
  JsonWriter& json_;
  std::vector<std::string_view> omit_;
};

/// One line, with its newline. For large arrays, stream through a ResultWriter instead.
std::string to_json(const auto& result, std::vector<std::string_view> omit = {}) {
  std::string line;
  JsonWriter json([&](std::string_view text) { line += text; });
  ResultWriter(json, std::move(omit)).fields(result);
  json.finish();
  return line;
}

}  // namespace clearhead
