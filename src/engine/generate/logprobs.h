#pragma once

#include <span>
#include <vector>

#include "clearhead/options.hpp"
#include "model/transformer.h"

namespace clearhead {

/// The model's opinion of one token, on the host.
struct Distribution {
  std::vector<float> logits;
  float log_total = 0;  ///< Subtract it from a logit to get the log-probability.

  /// From one final vector. Throws if the result is not finite, as with damaged weights.
  void compute(const Transformer& model, Context& context, Tensor vector);
  /// The same from one row of logits.
  void read(const Backend& backend, Context& context, Tensor scores);
};

struct Window {
  int size;
  int stride;
};

/// Each token's log-probability given those before it, as far back as the window reaches. Every
/// token is scored once; the first, which nothing predicts, gets NaN.
std::vector<float> score_tokens(const Transformer& model, const Sequence& text, Window window,
                                const ProgressCallback& on_progress);

}  // namespace clearhead
