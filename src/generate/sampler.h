#pragma once

#include <random>
#include <span>
#include <vector>

#include "generate/settings.h"

namespace clearhead {

/// The ids of the `count` highest scores, best first; of equals, the lowest id.
void find_best(std::span<const float> scores, int count, std::vector<int>& ids);

/// Picks the next token: temperature, then top-k, top-p and min-p, as transformers orders them.
class Sampler {
 public:
  explicit Sampler(const SamplingSettings& settings)
      : settings_(settings), random_(settings.seed) {}

  int pick(std::span<const float> scores);

 private:
  [[nodiscard]] double weight(float score, float best) const;
  /// Sums the ranked tokens' weights up to `enough`, or to min-p. False if the ranking ends first.
  bool accumulate(std::span<const float> scores, double enough);

  SamplingSettings settings_;
  std::mt19937_64 random_;  // The standard fixes its output, so a seed means the same everywhere.
  std::vector<int> ids_;
  std::vector<double> cumulative_;
};

}  // namespace clearhead
