// Metrics of a question's answer. Its softmax is over positions, and not over a position's logits.
#pragma once

#include <memory>
#include <optional>

#include "inspect/objective.h"
#include "loaded/prepared_input.h"

namespace clearhead {

struct SpanMetric {
  std::unique_ptr<Objective> objective;  ///< It reads every position.
  Candidate answer;  ///< The first. Its id is the position at which it starts, or ends.
};

/// An answer or a foil is words of the context, whose start and end both count; or "start" or "end"
/// alone, at `position` or else where the model's own answer has it. With no answer it is the
/// model's own. This runs the model once.
SpanMetric bind_span_metric(const LoadedModel& model, const Metric& metric, PreparedInput& input,
                            std::optional<int> position);

}  // namespace clearhead
