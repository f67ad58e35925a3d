// Python values to the library's. Whatever comes in is checked and copied, so that the GIL can go.
#pragma once

#include <nanobind/nanobind.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/option_fields.h"
#include "call.h"
#include "to_python.h"

namespace clearhead::python {

/// A value, and the name of the argument that it came from.
struct Given {
  nb::handle value;
  const char* name;

  [[noreturn]] void reject(const char* expected) const;
  [[noreturn]] void reject_choice(const EnumNames& choices) const;
};

/// A Python function that may be copied and dropped without the GIL.
using Function = std::shared_ptr<nb::object>;
Function hold(Given function);

void read(Given given, bool& to);
void read(Given given, int& to);
void read(Given given, std::uint64_t& to);
void read(Given given, float& to);
void read(Given given, double& to);
void read(Given given, std::string& to);
void read(Given given, Array& to);
void read(Given given, Input& to);
void read(Given given, Layer& to);
void read(Given given, Hook& to);
void read(Given given, Edit& to);
void read(Given given, Sae& to);
void read(Given given, Metric& to);
void read(Given given, Edge& to);
void read(Given given, Message& to);
void read(Given given, PatchCase& to);
void read(Given given, ProgressCallback& to);
void read(Given given, std::function<bool(std::string_view)>& to);
void read(Given given, std::map<int, double>& to);

/// Something to read into, for types that have no default.
template <typename Value>
Value blank() {
  if constexpr (std::is_default_constructible_v<Value>) {
    return Value{};
  } else if constexpr (std::is_same_v<Value, Layer>) {
    return Layer(0);
  } else if constexpr (std::is_same_v<Value, Sae>) {
    return Sae(nullptr);
  } else {
    return Value{""};
  }
}

template <typename Value>
void read(Given given, std::optional<Value>& to) {
  read(given, to.emplace(blank<Value>()));
}

/// A tuple of its own, so that the list cannot change while it is read.
nb::tuple items_of(Given given);

template <typename Item>
void read(Given given, std::vector<Item>& to) {
  to.clear();
  for (const nb::handle item : items_of(given))
    read(Given{item, given.name}, to.emplace_back(blank<Item>()));
}

template <typename Value>
Value read_as(nb::handle value, const char* name) {
  auto result = blank<Value>();
  read(Given{value, name}, result);
  return result;
}

template <AnyEnum Enum>
void read(Given given, Enum& to) {
  const std::optional<Enum> named = enum_named<Enum>(read_as<std::string>(given.value, given.name));
  if (!named) given.reject_choice(enum_names(to));
  to = *named;
}

template <typename Event>
void read(Given given, std::function<void(const Event&)>& to) {
  to = [function = hold(given)](const Event& event) {
    const nb::gil_scoped_acquire gil;
    (*function)(convert(event));
  };
}

/// Raises a TypeError that names the first keyword that is not among `known`.
void refuse_unknown(const nb::dict& keywords, const std::vector<std::string>& known);

/// Fills a struct from keywords, by its table of fields. None leaves a field at its default.
template <typename Options>
Options options_from(const nb::dict& keywords) {
  auto options = blank<Options>();
  std::vector<std::string> known;
  for_each_field(options, [&](const char* name, auto& field, const Flag& /*flag*/ = {}) {
    known.emplace_back(name);
    const nb::object value = keywords.contains(name) ? keywords[name] : nb::none();
    if (!value.is_none()) read(Given{value, name}, field);
  });
  refuse_unknown(keywords, known);
  if constexpr (requires { options.heartbeat; }) options.heartbeat = check_signals;
  return options;
}

}  // namespace clearhead::python
