#include "generate/sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace clearhead {

void find_best(std::span<const float> scores, int count, std::vector<int>& ids) {
  const auto better = [&](int a, int b) {
    return scores[a] > scores[b] || (scores[a] == scores[b] && a < b);
  };
  ids.resize(std::min(static_cast<size_t>(count), scores.size()));
  if (ids.empty()) return;
  // A heap of the best so far, worst on top: most of the vocabulary costs one comparison.
  std::iota(ids.begin(), ids.end(), 0);
  std::ranges::make_heap(ids, better);
  float worst = scores[ids.front()];
  for (size_t id = ids.size(); id < scores.size(); ++id) {
    if (scores[id] <= worst) continue;
    std::ranges::pop_heap(ids, better);
    ids.back() = static_cast<int>(id);
    std::ranges::push_heap(ids, better);
    worst = scores[ids.front()];
  }
  std::ranges::sort(ids, better);
}

int Sampler::pick(std::span<const float> scores) {
  const bool greedy = settings_.temperature == 0;
  const int kept = settings_.top_k > 0 ? settings_.top_k : static_cast<int>(scores.size());
  find_best(scores, greedy ? 1 : kept, ids_);
  if (greedy || std::isinf(scores[ids_[0]])) return ids_[0];

  // Weights are relative to the best token's, so min-p is a plain threshold on them.
  cumulative_.clear();
  double total = 0;
  std::ptrdiff_t likely = 0;
  for (const int id : ids_) {
    const double weight = std::exp((double{scores[id]} - scores[ids_[0]]) / settings_.temperature);
    cumulative_.push_back(total += weight);
    if (weight >= settings_.min_p && weight > 0) ++likely;
  }
  const auto begin = cumulative_.begin();
  const auto nucleus = std::ranges::lower_bound(cumulative_, settings_.top_p * total) - begin + 1;
  const auto last = begin + std::min(nucleus, likely) - 1;

  const double uniform = static_cast<double>(random_() >> 11U) * 0x1p-53;
  return ids_[std::upper_bound(begin, last, uniform * *last) - begin];
}

}  // namespace clearhead
