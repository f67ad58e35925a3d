#pragma once

#include <span>

namespace clearhead {

/// The cosine of the angle between two vectors of one size; 0 if either is all zeros.
double cosine(std::span<const float> a, std::span<const float> b);

}  // namespace clearhead
