#pragma once

#include <optional>
#include <span>
#include <vector>

#include "model/transformer.h"

namespace clearhead {

/// logit(answer) − logit(foil), from two rows of the head and not the whole vocabulary's.
class Metric {
 public:
  Metric(const Transformer& model, int answer, std::optional<int> foil);

  /// From one final vector.
  [[nodiscard]] float of(Context& context, Tensor vector) const;
  /// The same from the head's input, as are the next two.
  [[nodiscard]] float of_head_input(std::span<const float> input) const;
  [[nodiscard]] std::vector<double> gradient(std::span<const float> input) const;
  /// The metric is this direction times the input, plus a bias. It is the gradient, unless logits
  /// are capped: the cap then counts as a fixed factor, as a norm's scale does.
  [[nodiscard]] std::vector<double> direction(std::span<const float> input) const;

 private:
  /// cap(weights · input + bias). Without a cap, one term serves both logits.
  struct Term {
    std::vector<double> weights;
    double bias = 0;

    [[nodiscard]] double uncapped(std::span<const float> input) const;
  };

  [[nodiscard]] double capped(double logit) const;
  /// Σ factor(uncapped) · weights over the terms.
  [[nodiscard]] std::vector<double> combine(std::span<const float> input,
                                            FunctionRef<double(double)> factor) const;

  const Transformer* model_;
  double cap_;
  std::vector<Term> terms_;
};

}  // namespace clearhead
