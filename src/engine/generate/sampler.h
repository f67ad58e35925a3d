#pragma once

#include <algorithm>
#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "generate/settings.h"
#include "loaded/distribution.h"

namespace clearhead {

/// Picks the next token: temperature, then top-k, top-p and min-p, as transformers orders them.
class Sampler {
 public:
  explicit Sampler(const SamplingSettings& settings)
      : settings_(settings), random_(settings.seed) {}

  int pick(std::span<const float> scores);
  /// Goes on with the random numbers that `other` will draw.
  void follow(const Sampler& other) { random_ = other.random_; }
  /// For each token, the probability that `pick` returns it. It draws no random number.
  std::vector<double> probabilities(std::span<const float> scores);

 private:
  /// Sorting a whole vocabulary takes longer than the model does. So tokens are put in bins by
  /// their scores, and only a bin that is looked into is sorted.
  static constexpr int kBins = 2560;
  static constexpr int kBinsPerNat = 64;

  struct Ranked {
    int id;
    double sum;  ///< Of its weight, and those of all better tokens.
  };

  /// How far below the best token's a score's log-weight lies.
  [[nodiscard]] double depth(float score) const { return (best_ - score) * sharpness_; }
  /// Lists the tokens that pass top-k. False if the first of them is certain.
  bool find_candidates(std::span<const float> scores);
  /// Applies top-p and min-p. Gives the weight of all that pass, and the worst of them, whose id is
  /// −1 if neither is in use.
  Ranked cut_tail(std::span<const float> scores);
  /// Bins the candidates that pass min-p, and returns the weight of all.
  double fill_bins(std::span<const float> scores);
  /// The first token at which the weights add up to `enough`, or else the last.
  Ranked reach(std::span<const float> scores, double enough);

  SamplingSettings settings_;
  std::mt19937_64 random_;  // The standard fixes its output, so a seed means the same everywhere.
  double sharpness_ = 1 / std::max(settings_.temperature, 1e-300);
  double best_ = 0;
  std::vector<int> ids_;         // The candidates,
  std::vector<uint16_t> bins_;   // and the bin of each.
  std::vector<double> weights_;  // Of each bin.
  std::vector<int> members_;
};

}  // namespace clearhead
