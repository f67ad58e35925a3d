#pragma once

#include <span>

#include "model/routing.h"
#include "model/taps.h"
#include "model/weights.h"

namespace clearhead {

/// The operations of one layer's mixture of experts. `route` comes first.
class Experts {
 public:
  using Projection = LinearWeights ExpertWeights::*;

  Experts(const Operations& operations, Taps& taps, Routing& routing, const MlpSpec& spec,
          std::span<const ExpertWeights> weights)
      : operations_(operations), taps_(taps), routing_(routing), spec_(spec), weights_(weights) {}

  /// Turns [T, E] logits into weights that are 0 but for each token's best experts, and shows them.
  /// Each token then goes to the experts whose weight is not 0.
  void route(Tensor logits);

  /// Takes each of the [T, D] tokens through that matrix of each of its experts.
  Tensor linear(Tensor x, Projection matrix) { return product(x, matrix, routing_.tokens, {}); }
  /// The same, then a hook point, then the epilogue.
  Tensor linear(Tensor x, Projection matrix, Site site, const Epilogue& then);
  /// Takes each row through its expert's output projection.
  Tensor project(Tensor rows) { return product(rows, &ExpertWeights::output, {}, {}); }
  /// Each token's rows, weighted and summed.
  Tensor combine(Tensor rows);

  /// Shows [A, M] rows as [T, E·M], with zeros for the experts that a token does not go to.
  Tensor tap(Site site, Tensor rows);

 private:
  [[nodiscard]] Tensor weigh(Tensor logits);
  void group_rows(bool every_expert);
  Tensor product(Tensor x, Projection matrix, std::span<const int> sources, const Epilogue& then);

  Operations operations_;
  Taps& taps_;
  Routing& routing_;
  const MlpSpec& spec_;
  std::span<const ExpertWeights> weights_;
  Tensor shares_;  // [T, E]
};

}  // namespace clearhead
