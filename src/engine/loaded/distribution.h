#pragma once

#include <span>
#include <vector>

#include "model/transformer.h"

namespace clearhead {

/// The logits of one position, on the host.
struct Distribution {
  std::vector<float> logits;
  float log_total = 0;  ///< Subtract it from a logit to get the log-probability.

  /// From one final vector. Throws if the result is not finite, as with damaged weights.
  void compute(const Transformer& model, Context& context, Tensor vector);
  /// The same from one row of logits.
  void read(const Backend& backend, Context& context, Tensor scores);
};

/// Orders ids by their scores, best first; of equals, the lowest id.
inline auto better_by(std::span<const float> scores) {
  return
      [scores](int a, int b) { return scores[a] > scores[b] || (scores[a] == scores[b] && a < b); };
}

/// The ids of the `count` highest scores, in that order.
void find_best(std::span<const float> scores, int count, std::vector<int>& ids);

}  // namespace clearhead
