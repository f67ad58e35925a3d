#pragma once

#include <string_view>

#include "jinja/syntax.h"

namespace clearhead::jinja {

Block parse(std::string_view source);

}  // namespace clearhead::jinja
