#pragma once

#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "inspect/metric.h"
#include "probes/capture.h"
#include "probes/edits.h"

namespace clearhead {

/// One run of a prompt, with what a sweep needs of it.
struct Trial {
  std::span<const int> source;  ///< Empty unless there is an encoder.
  std::span<const int> ids;
  int row = 0;                      ///< The position at which the metric is read.
  std::vector<Probe*> edits;        ///< The user's.
  std::span<const int> types = {};  ///< Empty unless it is a pair.

  float metric = 0;
  std::deque<Capture> values;     ///< If asked for, the swept hook point in each layer.
  std::deque<Capture> streams;    ///< If asked for, the residual stream before each layer,
  std::deque<Capture> z;          ///< each layer's hook_z, if the site is no earlier,
  std::optional<KvCache> prefix;  ///< and the keys and values.
  std::optional<KvCache> cross_kv;

  [[nodiscard]] Lengths lengths() const {
    return {static_cast<int>(ids.size()), static_cast<int>(source.size())};
  }
};

/// Replaces one activation at a time, and measures each variant's metric.
class Sweep {
 public:
  /// `site` is the hook point in layer 0.
  Sweep(const Transformer& model, HookPoint site, bool by_head);

  [[nodiscard]] int layers() const { return model_.spec().stack_on(site_.side).depth(); }
  [[nodiscard]] int columns(Lengths lengths) const;

  /// Runs the trials together. The `donor` keeps its values, and the `base` what variants reuse.
  /// Either may be null.
  void measure(Trial* donor, Trial* base, const Metric& metric);
  /// Calls report(layer, column, metric) for each variant of `base`, which takes that part of
  /// `values[layer]`. Positions before `first_change` must hold the base's own values already.
  void run(const Trial& base, const std::vector<Array>& values, int first_change,
           const Metric& metric, FunctionRef<void(int, int, float)> report);

 private:
  struct Variant;

  [[nodiscard]] HookPoint in_layer(int layer, Site site, Module module) const {
    return {layer, module, site, site_.side};
  }
  /// Whether the site comes before the last stack, so that each variant needs a source of its own.
  [[nodiscard]] bool in_source() const;
  [[nodiscard]] Sequence sequence(const Trial& trial, int position,
                                  std::span<Probe* const> probes) const;
  void run_variants(const Trial& base, std::deque<Variant>& variants, const Metric& metric,
                    FunctionRef<void(int, int, float)> report);

  const Transformer& model_;
  HookPoint site_;
  bool by_head_;
  bool after_attention_;  // If so, variants reuse their first layer's self-attention.
  Context context_;
};

}  // namespace clearhead
