// Python values to the library's. Whatever comes in is checked and copied, so that the GIL can go.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "clearhead/clearhead.hpp"

namespace clearhead::python {

namespace nb = nanobind;

/// A value, and the name of the argument that it came from.
struct Given {
  nb::handle value;
  const char* name;

  [[noreturn]] void reject(const char* expected) const;
};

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
void read(Given given, Message& to);
void read(Given given, PatchCase& to);
void read(Given given, ProgressCallback& to);
void read(Given given, Logits& to);
void read(Given given, AttentionKind& to);
void read(Given given, PatchAxis& to);
void read(Given given, Ablation& to);
void read(Given given, Measure& to);
void read(Given given, AttributionMethod& to);

/// Something to read into, for types that have no default.
template <typename Value>
Value blank() {
  if constexpr (std::is_default_constructible_v<Value>) {
    return Value{};
  } else if constexpr (std::is_same_v<Value, Layer>) {
    return Layer(0);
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
    read({item, given.name}, to.emplace_back(blank<Item>()));
}

template <typename Value>
Value read_as(nb::handle value, const char* name) {
  auto result = blank<Value>();
  read({value, name}, result);
  return result;
}

/// Fills fields from keyword arguments. None leaves a field as it is.
class Keywords {
 public:
  explicit Keywords(nb::dict given) : given_(std::move(given)) {}

  template <typename Field>
  const Keywords& operator()(const char* name, Field& field) const {
    if (!given_.contains(name)) return *this;
    const nb::object value = given_[name];
    if (!value.is_none()) read({value, name}, field);
    return *this;
  }

  [[nodiscard]] nb::object object(const char* name) const {
    return given_.contains(name) ? given_[name] : nb::none();
  }

 private:
  nb::dict given_;
};

/// A Python function that may be copied and dropped without the GIL.
using Function = std::shared_ptr<nb::object>;
Function hold(Given function);

}  // namespace clearhead::python
