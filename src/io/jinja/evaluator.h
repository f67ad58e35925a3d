#pragma once

#include <string>

#include "jinja/syntax.h"

namespace clearhead::jinja {

/// Runs a checked template. The caller holds a Budget.
std::string render(const Block& program, const Dict& variables);

}  // namespace clearhead::jinja
