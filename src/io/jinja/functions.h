#pragma once

#include <list>
#include <string_view>

#include "jinja/arguments.h"

namespace clearhead::jinja {

/// The global functions of one render. It owns the namespaces that they make, because a
/// namespace can come to hold itself.
class Functions {
 public:
  static bool has(std::string_view name);
  /// Calls the one that `arguments.callee` names.
  Value call(const Arguments& arguments);

 private:
  std::list<Dict, Metered<Dict>> namespaces_;
};

void set_in_namespace(const Value& name_space, const Value& name, const Value& value);

}  // namespace clearhead::jinja
