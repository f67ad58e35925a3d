// The number that a sweep, a gradient or a circuit measures of a run.
#pragma once

#include <functional>
#include <vector>

#include "clearhead/array.hpp"
#include "clearhead/input.hpp"

namespace clearhead {

/// Make one with the functions below. It is read at the last token, at the mask, from a
/// classifier's or one token's labels, or from an answer's start and end.
struct Metric {
  enum class Kind { logit_diff, prob_diff, logprob, kl, function };
  /// `logits` has the shape of Run::logits. If `gradient` is set, the function must fill it with
  /// the metric's gradient with respect to them.
  using Function = std::function<float(const Array& logits, Array* gradient)>;

  Kind kind = Kind::logit_diff;
  std::vector<Input> answers = {};
  std::vector<Input> foils = {};
  Function function = {};
};

/// The answers' mean logit, less the foils'. Each is one token, or a label.
Metric logit_diff(std::vector<Input> answers, std::vector<Input> foils = {});
/// The answers' total probability, less the foils'.
Metric prob_diff(std::vector<Input> answers, std::vector<Input> foils = {});
/// In nats. An answer of several tokens follows the prompt, and their log-probabilities are summed.
Metric logprob(Input answer);
/// KL(the clean run's distribution ‖ this run's), in nats.
Metric kl();
/// Any function of the logits. It runs on the caller's thread, and may throw.
Metric function_metric(Metric::Function function);

}  // namespace clearhead
