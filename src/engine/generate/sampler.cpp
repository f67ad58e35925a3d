#include "generate/sampler.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

namespace clearhead {
namespace {

/// Taylor's series. Across one bin it is within 3e-14 of std::exp, in a fraction of the time.
double exp_near_zero(double x) {
  const double square = x * x;  // In pairs, the terms need not wait for each other.
  return (1 + x) + square * (1.0 / 2 + x * (1.0 / 6)) +
         square * square * (1.0 / 24 + x * (1.0 / 120));
}

}  // namespace

// Weights are relative to the best token's, so min-p is a plain threshold on them.
double Sampler::fill_bins(std::span<const float> scores) {
  static const std::array<double, kBins> kTops = [] {
    std::array<double, kBins> tops{};
    for (int bin = 0; bin < kBins; ++bin)
      tops[bin] = std::exp(-static_cast<double>(bin) / kBinsPerNat);
    return tops;
  }();
  weights_.assign(kBins, 0);
  bins_.assign(ids_.size(), kBins);
  double total = 0;
  for (size_t i = 0; i < ids_.size(); ++i) {
    const double below = depth(scores[ids_[i]]);
    if (!(below < double{kBins} / kBinsPerNat)) continue;  // Less than a draw can tell from 0.
    const auto bin = static_cast<int>(below * kBinsPerNat);
    const double weight =
        kTops[bin] * exp_near_zero(static_cast<double>(bin) / kBinsPerNat - below);
    total += weight;
    if (weight < settings_.min_p) continue;
    bins_[i] = static_cast<uint16_t>(bin);
    weights_[bin] += weight;
  }
  return total;
}

Sampler::Ranked Sampler::reach(std::span<const float> scores, double enough) {
  int bin = 0;
  Ranked ranked{0, 0};
  for (int next = 1; next < kBins && ranked.sum + weights_[bin] < enough; ++next) {
    if (weights_[next] > 0) ranked.sum += weights_[std::exchange(bin, next)];
  }
  members_.clear();
  members_.reserve(ids_.size());
  for (size_t i = 0; i < ids_.size(); ++i) {
    if (bins_[i] == bin) members_.push_back(ids_[i]);
  }
  std::ranges::sort(members_, better_by(scores));
  for (const int id : members_) {
    ranked = {id, ranked.sum + std::exp(-depth(scores[id]))};
    if (ranked.sum >= enough) break;
  }
  return ranked;
}

bool Sampler::find_candidates(std::span<const float> scores) {
  const bool greedy = settings_.temperature == 0;
  const bool keeps_all = settings_.top_k == 0 || settings_.top_k >= std::ssize(scores);
  find_best(scores, greedy || keeps_all ? 1 : settings_.top_k, ids_);
  best_ = scores[ids_[0]];
  if (greedy || std::isinf(best_)) return false;
  if (keeps_all) {
    ids_.resize(scores.size());
    std::iota(ids_.begin(), ids_.end(), 0);
  }
  return true;
}

Sampler::Ranked Sampler::cut_tail(std::span<const float> scores) {
  const double total = fill_bins(scores);
  if (settings_.top_p < 1 || settings_.min_p > 0) return reach(scores, settings_.top_p * total);
  return {-1, total};
}

int Sampler::pick(std::span<const float> scores) {
  if (!find_candidates(scores)) return ids_[0];
  const double total = cut_tail(scores).sum;
  const double uniform = static_cast<double>(random_() >> 11U) * 0x1p-53;
  return reach(scores, uniform * total).id;
}

std::vector<double> Sampler::probabilities(std::span<const float> scores) {
  std::vector<double> result(scores.size());
  if (!find_candidates(scores)) {
    result[ids_[0]] = 1;
    return result;
  }
  const Ranked worst = cut_tail(scores);
  for (const int id : ids_) {
    const bool is_cut = worst.id >= 0 && better_by(scores)(worst.id, id);
    if (!is_cut) result[id] = std::exp(-depth(scores[id])) / worst.sum;
  }
  return result;
}

}  // namespace clearhead
