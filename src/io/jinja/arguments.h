#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>

#include "jinja/value.h"

namespace clearhead::jinja {

struct Parameter {
  std::string_view name;  ///< Empty if it cannot be passed by name.
  std::optional<Value> fallback;
};

/// What a filter, test, method, function or macro is called with.
struct Arguments {
  std::string_view callee;  ///< For messages.
  Values positional;
  Dict named;

  /// One value for each parameter. Any other argument is refused.
  [[nodiscard]] Values bind(std::initializer_list<Parameter> parameters) const;
  void require_none() const { (void)bind({}); }
  /// The only argument.
  [[nodiscard]] Value single() const { return bind({Parameter{}})[0]; }
  /// The arguments after the first `count`, for another callee.
  [[nodiscard]] Arguments pass_on(size_t count, std::string_view to) const;
};

}  // namespace clearhead::jinja
