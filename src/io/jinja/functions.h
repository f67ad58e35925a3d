#pragma once

#include <ctime>
#include <list>
#include <optional>
#include <string_view>

#include "jinja/arguments.h"

namespace clearhead::jinja {

/// The global functions of one render. It owns the namespaces that they make, because a
/// namespace can come to hold itself.
class Functions {
 public:
  /// `now` is as for ChatTemplate.
  explicit Functions(std::optional<std::time_t> now) : now_(now) {}

  static bool has(std::string_view name);
  /// Calls the one that `arguments.callee` names.
  Value call(const Arguments& arguments);

 private:
  std::optional<std::time_t> now_;
  std::list<Dict, Metered<Dict>> namespaces_;
};

void set_in_namespace(const Value& name_space, const Value& name, const Value& value);

}  // namespace clearhead::jinja
