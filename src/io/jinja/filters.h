// `value | filter` and `value is test`.
#pragma once

#include <span>
#include <string_view>

#include "jinja/arguments.h"

namespace clearhead::jinja {

bool is_filter(std::string_view name);
bool is_test(std::string_view name);

/// These apply the one that `arguments.callee` names, and refuse a name that they do not know.
Value apply_filter(const Value& value, const Arguments& arguments);
bool apply_test(const Value& value, const Arguments& arguments);

struct Filter {
  std::string_view name;
  Value (*apply)(const Value&, const Arguments&);
};

std::span<const Filter> scalar_filters();
std::span<const Filter> sequence_filters();

}  // namespace clearhead::jinja
