#include "families/outliers.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/ops.h"

namespace clearhead {

void add_likely_outliers(std::span<const float> gains, std::vector<int>& outliers) {
  constexpr float kUnusual = 2;  // Times the median, either way.
  constexpr int kMostSmall = 2;
  const auto size_of = [&](int channel) {
    return std::isnan(gains[channel]) ? 0 : std::abs(gains[channel]);
  };
  std::vector<int> rising(gains.size());
  std::iota(rising.begin(), rising.end(), 0);
  std::ranges::stable_sort(rising, {}, size_of);

  const int count = static_cast<int>(rising.size());
  for (int i = 0; i < count && outliers.size() < kMaxOutliers; ++i) {
    const float size = size_of(rising[i]);
    const float median = size_of(rising[count / 2]);
    const bool small = i < kMostSmall && size * kUnusual < median;
    const bool large = count - i <= kMaxOutliers - kMostSmall && size > median * kUnusual;
    if ((small || large) && std::ranges::count(outliers, rising[i]) == 0)
      outliers.push_back(rising[i]);
  }
}

}  // namespace clearhead
