#pragma once

#include <span>
#include <vector>

#include "ops/ops.h"

namespace clearhead {

/// Guesses, from a norm's gains, which channels of its output are far larger than the rest.
///
/// A trained transformer has a few such channels, and they multiply the rounding errors of their
/// weights: three of GPT-2's carry 95% of what its output head reads. They show in the gains, which
/// either make them (unusually large) or hold them down (unusually small).
/// Those that are new are added to `outliers`, while it has fewer than kMaxOutliers.
void add_likely_outliers(std::span<const float> gains, std::vector<int>& outliers);

/// The same for an MLP's neurons, which no norm follows. The few that fire a thousand times harder
/// than the rest each have one huge output weight (Yu et al. 2024, "The super weight").
std::vector<int> find_super_neurons(const MatrixSource& down);

}  // namespace clearhead
