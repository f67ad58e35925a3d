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

// Weights are relative to the best token's, so min-p is a plain threshold on them.
double Sampler::weight(float score, float best) const {
  return std::exp((double{score} - best) / settings_.temperature);
}

bool Sampler::accumulate(std::span<const float> scores, double enough) {
  cumulative_.clear();
  double sum = 0;
  for (const int id : ids_) {
    const double own = weight(scores[id], scores[ids_[0]]);
    if (own < settings_.min_p || own == 0) return true;
    cumulative_.push_back(sum += own);
    if (sum >= enough) return true;
  }
  return false;
}

int Sampler::pick(std::span<const float> scores) {
  constexpr int kFirstRanked = 256;
  const bool greedy = settings_.temperature == 0;
  const int size = static_cast<int>(scores.size());
  const int kept = settings_.top_k > 0 ? std::min(settings_.top_k, size) : size;
  find_best(scores, greedy ? 1 : kept < size ? kept : kFirstRanked, ids_);
  const float best = scores[ids_[0]];
  if (greedy || std::isinf(best)) return ids_[0];

  double total = 0;
  if (kept < size) {
    for (const int id : ids_) total += weight(scores[id], best);
  } else {
    for (const float score : scores) total += weight(score, best);
  }
  const double uniform = static_cast<double>(random_() >> 11U) * 0x1p-53;

  // Sorting a whole vocabulary takes longer than the model does, so rank no more than is needed:
  // as far as the cut, or without one, as far as the token that is drawn.
  const bool uncut = settings_.top_p >= 1 && settings_.min_p <= 0;
  const double enough = (uncut ? uniform : settings_.top_p) * total;
  while (!accumulate(scores, enough) && std::ssize(ids_) < kept) {
    find_best(scores, 8 * static_cast<int>(ids_.size()), ids_);
  }
  const auto begin = cumulative_.begin();
  const auto last = cumulative_.end() - 1;
  return ids_[(uncut ? last : std::upper_bound(begin, last, uniform * *last)) - begin];
}

}  // namespace clearhead
