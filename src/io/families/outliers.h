#pragma once

#include <span>
#include <vector>

namespace clearhead {

/// Guesses, from a norm's gains, which channels of its output are far larger than the rest.
///
/// A trained transformer has a few such channels, and they multiply the rounding errors of their
/// weights: three of GPT-2's carry 95% of what its output head reads. They show in the gains, which
/// either make them (unusually large) or hold them down (unusually small).
/// Those that are new are added to `outliers`, while it has fewer than kMaxOutliers.
void add_likely_outliers(std::span<const float> gains, std::vector<int>& outliers);

}  // namespace clearhead
