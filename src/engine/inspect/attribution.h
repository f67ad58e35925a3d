// Crediting a metric to the input's tokens, or to activations, by its gradients.
#pragma once

#include <deque>
#include <map>
#include <span>
#include <vector>

#include "inspect/sweep.h"
#include "probes/capture.h"

namespace clearhead {

/// The tokens of one stack.
struct Attributed {
  Region embedding;        ///< All of its hook_embed.
  std::vector<bool> held;  ///< Tokens, such as [CLS], that are the same in the baseline.
  std::vector<float> scores = {};
};

class Attributor {
 public:
  Attributor(const Transformer& model, const Trial& trial, Objective& objective,
             std::span<Attributed> stacks)
      : model_(model), trial_(trial), objective_(objective), stacks_(stacks) {}

  /// Scores each token by its vector times the gradient there, and returns the metric.
  float multiply();
  /// After `multiply`: scores by integrated gradients from that token's vector, or from the mean
  /// of all. Returns the metric at the baseline.
  float integrate(std::optional<int> baseline, int steps, const ProgressCallback& on_progress);

 private:
  struct Point {
    float metric = 0;
    std::vector<float> slopes = {};  ///< Each token's share of the metric's, stack after stack.
  };
  using Line = std::map<float, Point>;  ///< By place, from 0 at the baseline to 1.

  void visit(std::span<const float> places, Line& line) const;
  /// The middle of each.
  static std::vector<float> worst_stretches(const Line& line, size_t count);
  [[nodiscard]] Array baseline_of(size_t stack, std::optional<int> token) const;

  const Transformer& model_;
  const Trial& trial_;
  Objective& objective_;
  std::span<Attributed> stacks_;
  std::vector<Array> vectors_;
  std::vector<Array> starts_;
};

/// Like Sweep::run, but each metric is estimated: that of `base`, plus the change in the activation
/// times the gradient there.
void estimate_patches(const Transformer& model, const Trial& base, Probe* noise,
                      Objective& objective, const Sweep& sweep, const LayerValues& values,
                      std::span<const Patch> patches, PatchReport report);

}  // namespace clearhead
