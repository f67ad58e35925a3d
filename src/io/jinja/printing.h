#pragma once

#include "jinja/value.h"

namespace clearhead::jinja {

/// Appends Python's str(value).
void print(String& out, const Value& value);
/// The same as a value. Text stays as it is.
Value stringify(const Value& value);

}  // namespace clearhead::jinja
