#include "families/outliers.h"

#include <algorithm>
#include <cmath>
#include <numeric>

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

std::vector<int> find_super_neurons(const MatrixSource& down) {
  constexpr float kHuge = 4;  // Times the median neuron's largest weight.
  const int cols = down.transposed ? down.outputs : down.inputs;
  std::vector<float> peaks(down.inputs);
  std::vector<float> row(cols);
  for (int i = 0; i < (down.transposed ? down.inputs : down.outputs); ++i) {
    down.read(i, 1, row.data());
    for (int j = 0; j < cols && down.transposed; ++j)
      peaks[i] = std::max(peaks[i], std::abs(row[j]));
    for (int j = 0; j < cols && !down.transposed; ++j)
      peaks[j] = std::max(peaks[j], std::abs(row[j]));
  }
  std::vector<int> falling(peaks.size());
  std::iota(falling.begin(), falling.end(), 0);
  std::ranges::stable_sort(falling, std::greater<>(), [&](int neuron) { return peaks[neuron]; });
  const float least = kHuge * peaks[falling[falling.size() / 2]];
  falling.resize(std::min<size_t>(falling.size(), kMaxOutliers));
  std::erase_if(falling, [&](int neuron) { return peaks[neuron] <= least; });
  return falling;
}

}  // namespace clearhead
