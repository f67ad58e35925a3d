#pragma once

#include <ctime>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "jinja/syntax.h"

namespace clearhead::jinja {

/// Runs a checked template. The caller holds a Budget. `generated` and `now` are as for
/// ChatTemplate.
std::string render(const Block& program, const Dict& variables,
                   std::vector<std::pair<size_t, size_t>>* generated,
                   std::optional<std::time_t> now);

}  // namespace clearhead::jinja
