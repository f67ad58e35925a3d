// The library's results to Python's, from their tables of fields. A struct becomes the dataclass
// of the same name in clearhead.results or, if there is none, a dict.
#pragma once

#include <nanobind/nanobind.h>

#include <map>
#include <optional>
#include <string>
#include <typeinfo>
#include <vector>

#include "api/enum_names.h"
#include "api/result_fields.h"

namespace clearhead::python {

namespace nb = nanobind;

/// Shares the numbers, and keeps them alive. An array that was never made becomes None.
nb::object convert(const Array& array);
nb::object convert(const std::string& text);
/// A number, an enum or a struct.
template <typename Value>
nb::object convert(const Value& value);

template <typename Value>
nb::object convert(const std::optional<Value>& value) {
  return value ? convert(*value) : nb::none();
}

template <typename Item>
nb::object convert(const std::vector<Item>& items) {
  nb::list list;
  for (const Item& item : items) list.append(convert(item));
  return list;
}

template <typename Value>
nb::object convert(const std::map<std::string, Value>& entries) {
  nb::dict dict;
  for (const auto& [key, value] : entries) dict[convert(key)] = convert(value);
  return dict;
}

/// "Candidate", for clearhead::Candidate.
std::string struct_name(const std::type_info& type);
nb::object make_result(const std::string& name, const nb::dict& fields);

template <typename Value>
nb::object convert(const Value& value) {
  if constexpr (std::is_arithmetic_v<Value>) {
    return nb::cast(value);
  } else if constexpr (AnyEnum<Value>) {
    return convert(name_of(value));
  } else {
    static const std::string name = struct_name(typeid(Value));
    nb::dict fields;
    for_each_field(value,
                   [&](const char* key, const auto& field) { fields[key] = convert(field); });
    return make_result(name, fields);
  }
}

}  // namespace clearhead::python
