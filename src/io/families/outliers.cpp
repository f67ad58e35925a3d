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

  const auto add = [&](int channel) {
    const bool is_new = std::ranges::count(outliers, channel) == 0;
    if (is_new && outliers.size() < kMaxOutliers) outliers.push_back(channel);
  };
  const int count = static_cast<int>(rising.size());
  const float median = size_of(rising[count / 2]);
  for (int i = 0; i < kMostSmall && size_of(rising[i]) * kUnusual < median; ++i) add(rising[i]);
  for (int i = count - 1; size_of(rising[i]) > median * kUnusual; --i) add(rising[i]);
}

}  // namespace clearhead
