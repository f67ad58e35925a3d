// A metric, made ready for one prompt; and measuring or differentiating many runs at once.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "model/transformer.h"

namespace clearhead {

/// One position's outputs, on the host.
struct LogitRow {
  int index = 0;  ///< Among the objective's rows.
  std::span<const float> logits;
  double log_total = 0;  ///< Subtract it from a logit to get the log-probability.
  /// If `differentiates`, the objective turns these into its gradient with respect to the logits.
  std::span<float> probabilities;
  bool differentiates = false;
};

/// A number from the final vectors of `rows()` neighbouring positions.
class Objective {
 public:
  explicit Objective(int rows = 1) : rows_(rows) {}
  virtual ~Objective() = default;

  [[nodiscard]] int rows() const { return rows_; }
  /// Whether it is a sum of `of_row`. Many such share each product with the output head.
  [[nodiscard]] virtual bool sums_rows() const { return true; }
  virtual double of_row(const LogitRow& /*row*/) { return 0; }
  /// For any other. If the context has a tape, the vectors' gradient goes on it.
  virtual double of_vectors(const Transformer& /*model*/, Context& /*context*/,
                            Tensor /*vectors*/) {
    return 0;
  }

 private:
  int rows_;
};

/// One for each sequence of a batch. It reads the first of that sequence's outputs.
using Objectives = std::span<Objective* const>;

std::vector<float> measure(const Transformer& model, Context& context, Batch batch,
                           Objectives objectives);
/// The same, and then runs backward, so that the probes get their gradients. An encoder-decoder
/// takes a source for each sequence. The context must have a tape, and both can be used again.
std::vector<float> differentiate(const Transformer& model, Context& context, Batch sources,
                                 Batch batch, Objectives objectives);

}  // namespace clearhead
