// The kinds of Objective.
#pragma once

#include "clearhead/metrics.hpp"
#include "inspect/objective.h"

namespace clearhead {

/// `answers` and `foils` stand for those of `metric`. The first run that a KL divergence measures
/// must be the clean one. A function reads `all_rows` positions.
std::unique_ptr<Objective> make_objective(const Transformer& model, const Metric& metric,
                                          std::vector<int> answers, const std::vector<int>& foils,
                                          int all_rows);
/// weight · Σ log P(targets[i] at row i).
std::unique_ptr<Objective> make_logprob_sum(std::vector<int> targets, double weight);
/// Σ logits · weights, where `weights` is [rows, outputs].
std::unique_ptr<Objective> make_weighted_logits(Array weights);

}  // namespace clearhead
