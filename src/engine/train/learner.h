#pragma once

#include <limits>
#include <span>

#include "autograd/tape.h"
#include "train/examples.h"
#include "train/parameters.h"
#include "train/process_group.h"

namespace clearhead {

/// The mean loss over some predictions.
struct Loss {
  double mean = 0;
  uint64_t predictions = 0;
  /// For a classifier: counts, as [true label, predicted label].
  std::vector<double> confusion = {};
};

/// One training step: forward, loss, backward, update.
class Learner {
 public:
  /// A pass takes at most `batch` examples and, unless it has only one, `pass_tokens` tokens.
  Learner(const Transformer& model, Parameters& parameters, const ProcessGroup& group, int batch,
          size_t pass_tokens = SIZE_MAX)
      : model_(model),
        parameters_(parameters),
        group_(group),
        batch_(batch),
        pass_tokens_(pass_tokens),
        context_(model.backend()),
        tape_(model.backend(), &parameters.gradient_places()) {}

  /// Each member of the group passes all the examples, and runs its own share.
  Loss measure(std::span<const Example> examples) { return run(examples, nullptr, 0); }
  /// The same, and leaves the gradients of the mean loss in the parameters.
  Loss find_gradients(std::span<const Example> examples, float dropout);
  [[nodiscard]] double gradient_norm() const;
  /// A pass of more tokens than this recomputes its layers, instead of keeping their activations.
  void recompute_above(double tokens) { most_kept_tokens_ = tokens; }

 private:
  Loss run(std::span<const Example> examples, Tape* tape, float dropout);
  /// Returns the sum of the losses, each of which counts with `weight` in the gradients.
  double pass(std::span<const Example> examples, float weight, std::span<double> confusion);

  const Transformer& model_;
  Parameters& parameters_;
  const ProcessGroup& group_;
  size_t batch_;
  size_t pass_tokens_;
  double most_kept_tokens_ = std::numeric_limits<double>::infinity();
  Context context_;
  Tape tape_;
};

}  // namespace clearhead
