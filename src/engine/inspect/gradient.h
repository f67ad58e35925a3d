#pragma once

#include <optional>
#include <span>
#include <vector>

#include "clearhead/gradients.hpp"
#include "inspect/sweep.h"

namespace clearhead {

/// The number whose gradient is taken.
struct Goal {
  Measure measure = Measure::logit;
  int row = 0;  ///< Where the answer is read.
  int answer = 0;
  std::optional<int> foil = {};
  std::optional<Array> logit_gradients =
      {};  ///< [rows from the first on, outputs], in place of the rest.
};

/// Runs the input's tokens forward and backward once for each list of probes, all in one batch.
/// Returns each run's metric.
std::vector<float> differentiate(const Transformer& model, const Trial& input,
                                 std::span<const std::vector<Probe*>> runs, const Goal& goal);

/// Throws if there is an edit that no gradient can pass.
void require_differentiable(const Edits& edits);

}  // namespace clearhead
