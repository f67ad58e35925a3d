#pragma once

#include <optional>
#include <vector>

#include "model/transformer.h"

namespace clearhead {

/// logit(answer) − logit(foil), from two rows of the head and not the whole vocabulary's.
class Metric {
 public:
  Metric(const Transformer& model, int answer, std::optional<int> foil);

  /// From one final vector.
  [[nodiscard]] float of(Context& context, Tensor vector) const;
  /// The same from the head's input.
  [[nodiscard]] float of_head_input(Tensor input) const;
  /// How much the metric grows with each element of the head's input.
  [[nodiscard]] const std::vector<double>& direction() const { return direction_; }

 private:
  const Transformer* model_;
  std::vector<double> direction_;
  double offset_ = 0;
};

}  // namespace clearhead
