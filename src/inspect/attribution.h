// Crediting a metric to the input's tokens, or to activations, by its gradients.
#pragma once

#include <deque>
#include <span>
#include <vector>

#include "inspect/capture.h"
#include "inspect/gradient.h"
#include "inspect/sweep.h"

namespace clearhead {

/// The tokens of one stack.
struct Attributed {
  Region embedding;        ///< All of its hook_embed.
  std::vector<bool> held;  ///< Tokens, such as [CLS], that are the same in the baseline.
  std::vector<float> scores = {};
};

class Attributor {
 public:
  Attributor(const Transformer& model, const Trial& trial, Goal goal, std::span<Attributed> stacks)
      : model_(model), trial_(trial), goal_(std::move(goal)), stacks_(stacks) {}

  /// Scores each token by its vector times the gradient there, and returns the metric.
  float multiply();
  /// After `multiply`: scores by integrated gradients from that token's vector, or from the mean
  /// of all. Returns the metric at the baseline.
  float integrate(std::optional<int> baseline, int steps, const ProgressCallback& on_progress);

 private:
  [[nodiscard]] Array baseline_of(size_t stack, std::optional<int> token) const;

  const Transformer& model_;
  const Trial& trial_;
  Goal goal_;
  std::span<Attributed> stacks_;
  std::vector<Array> vectors_;
};

/// Like Sweep::run, but each metric is estimated: that of `base`, plus the change in the activation
/// times the gradient there.
void estimate_patches(const Transformer& model, const Trial& base, Goal goal, HookPoint site,
                      bool by_head, const std::vector<Array>& values,
                      FunctionRef<void(int, int, float)> report);

}  // namespace clearhead
