#pragma once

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
};

/// One training step: forward, loss, backward, update.
class Learner {
 public:
  /// A pass takes at most `batch` examples.
  Learner(const Transformer& model, Parameters& parameters, const ProcessGroup& group, int batch)
      : model_(model),
        parameters_(parameters),
        group_(group),
        batch_(batch),
        context_(model.backend()),
        tape_(model.backend(), &parameters.gradient_places()) {}

  /// Each member of the group passes all the examples, and runs its own share.
  Loss measure(std::span<const Example> examples) { return run(examples, nullptr, 0); }
  /// The same, and leaves the gradients of the mean loss in the parameters.
  Loss find_gradients(std::span<const Example> examples, float dropout);
  [[nodiscard]] double gradient_norm() const;

 private:
  Loss run(std::span<const Example> examples, Tape* tape, float dropout);
  /// Returns the sum of the losses, each of which counts with `weight` in the gradients.
  double pass(std::span<const Example> examples, float weight);

  const Transformer& model_;
  Parameters& parameters_;
  const ProcessGroup& group_;
  size_t batch_;
  Context context_;
  Tape tape_;
};

}  // namespace clearhead
