// Gradients of a metric at hook points, and which input tokens they credit.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "clearhead/array.hpp"
#include "clearhead/hooks.hpp"
#include "clearhead/input.hpp"
#include "clearhead/interpretation.hpp"
#include "clearhead/options.hpp"

namespace clearhead {

/// With a foil, the first two are the same: logit(answer) − logit(foil).
enum class Measure {
  logit,    ///< Of the answer.
  logprob,  ///< The same after a softmax, in nats.
  loss,     ///< The mean of −logprob over the text's own tokens, or the target's.
};

struct GradientOptions {
  std::vector<Hook> keep = {};
  /// One token, or a label; for a question, words of the context, "start" or "end". Unset, the
  /// likeliest.
  std::optional<Input> answer = {};
  std::optional<Input> foil = {};
  Measure measure = Measure::logit;
  /// Where the answer is read. Unset, the last token or the mask. A tagger needs it.
  std::optional<int> position = {};
  /// For any other metric: its gradient with respect to `Run::logits`, in the same shape.
  std::optional<Array> logit_gradients = {};
  std::optional<Input> target = {};  ///< What an encoder-decoder has written.
  bool truncate = false;             ///< Keep the start of a text that is too long.
  Edits edits = {};                  ///< No gradient passes back through an `apply`.
  /// In place of `answer`, `foil` and `measure`. kl() is from the run without the edits.
  std::optional<Metric> metric = {};
};

struct Gradients {
  std::vector<int> ids;  ///< An encoder-decoder's are its decoder's.
  std::vector<std::string> tokens;
  std::optional<Candidate> answer;
  float metric = 0;  ///< With `logit_gradients`, the sum of their products with the logits.
  std::map<std::string, Array> kept;
  std::map<std::string, Array> gradients;  ///< Of the metric, with respect to each of `kept`.
  int dropped = 0;
};

enum class AttributionMethod {
  gradient_times_input,  ///< One backward pass.
  integrated_gradients,  ///< The mean gradient on a line from a baseline to the tokens' vectors.
};

struct AttributeOptions {
  AttributionMethod method = AttributionMethod::integrated_gradients;
  std::optional<Input> answer = {};  ///< These four are as in GradientOptions.
  std::optional<Input> foil = {};
  std::optional<Measure> measure = {};  ///< Unset, `logprob` if the model ends in a softmax.
  std::optional<int> position = {};
  int steps = 64;  ///< Along the line. Most go where the metric changes fastest.
  /// The token whose vector the line starts from. Unset, the mean of all tokens' vectors, or for
  /// an encoder-decoder its unknown token.
  std::optional<Input> baseline = {};
  std::optional<Input> target = {};
  bool truncate = false;
  Edits edits = {};
  ProgressCallback on_progress = {};  ///< In steps.
  std::optional<Metric> metric = {};  ///< As in GradientOptions.
};

struct Attribution {
  std::vector<int> ids;  ///< An encoder-decoder's are its decoder's.
  std::vector<std::string> tokens;
  std::vector<float> scores;  ///< How much each token raises the metric.
  std::vector<int> source_ids;
  std::vector<std::string> source_tokens;
  std::vector<float> source_scores;
  std::optional<Candidate> answer;
  Measure measure = Measure::logit;
  float metric = 0;
  /// With integrated gradients. Given enough steps, the scores add up to `metric` less this.
  std::optional<float> baseline_metric;
  int dropped = 0;
};

}  // namespace clearhead
