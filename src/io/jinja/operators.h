// Python's arithmetic and comparisons.
#pragma once

#include <string_view>

#include "jinja/value.h"

namespace clearhead::jinja {

bool equal(const Value& a, const Value& b);
bool less(const Value& a, const Value& b);
bool contains(const Value& container, const Value& item);
/// `op` is one of == != < <= > >= in, or "not in".
bool compare(std::string_view op, const Value& a, const Value& b);

/// `op` is one of + - * / // % ~.
Value calculate(std::string_view op, const Value& a, const Value& b);
/// `op` is + or -.
Value apply_sign(std::string_view op, const Value& number);

}  // namespace clearhead::jinja
