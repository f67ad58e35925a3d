#pragma once

#include <span>
#include <vector>

#include "model/transformer.h"

namespace clearhead {

/// The answers' mean logit less the foils', from their rows of the head and not the whole
/// vocabulary's.
class LogitSum {
 public:
  LogitSum(const Transformer& model, std::span<const int> answers, std::span<const int> foils);

  /// These three take the head's input.
  [[nodiscard]] float of_head_input(std::span<const float> input) const;
  [[nodiscard]] std::vector<double> gradient(std::span<const float> input) const;
  /// The metric is this direction times the input, plus a bias. It is the gradient, unless logits
  /// are capped: the cap then counts as a fixed factor, as a norm's scale does.
  [[nodiscard]] std::vector<double> direction(std::span<const float> input) const;

 private:
  /// share · cap(weights · input + bias). Without a cap, one term serves all logits.
  struct Term {
    std::vector<double> weights;
    double bias = 0;
    double share = 1;

    [[nodiscard]] double uncapped(std::span<const float> input) const;
  };

  [[nodiscard]] double capped(double logit) const;
  /// Σ factor(uncapped) · weights over the terms.
  [[nodiscard]] std::vector<double> combine(std::span<const float> input,
                                            FunctionRef<double(double)> factor) const;

  double cap_;
  std::vector<Term> terms_;
};

}  // namespace clearhead
