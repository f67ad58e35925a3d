#pragma once

#include "jinja/arguments.h"

namespace clearhead::jinja {

/// Calls the method of a string or a dict that `arguments.callee` names.
Value call_method(const Value& object, const Arguments& arguments);

}  // namespace clearhead::jinja
