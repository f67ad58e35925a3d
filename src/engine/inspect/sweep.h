#pragma once

#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "inspect/hook_order.h"
#include "inspect/trial.h"
#include "probes/capture.h"

namespace clearhead {

/// One part of the swept hook point.
struct Patch {
  int layer = 0;
  Where where;
};

/// The swept hook point's values, by layer. Layers that are not swept are empty.
using LayerValues = std::vector<Array>;
/// Gets the index of a patch, and the metric with it.
using PatchReport = FunctionRef<void(size_t, float)>;

/// Replaces one activation at a time, and measures each variant's metric.
class Sweep {
 public:
  /// The run that is patched, and what its variants reuse.
  struct Base {
    Trial trial;
    Probe* extra = nullptr;
    float metric = 0;
    std::deque<Capture> streams = {};  ///< The residual stream before each layer.
    std::deque<Capture> z = {};        ///< Each layer's hook_z, if it is of use.
    std::optional<KvCache> prefix = {};
    std::optional<KvCache> cross_kv = {};
  };

  /// `site` is the hook point in any of `layers`, which are in order. If `into` is set, a patch
  /// reaches only those hook points.
  Sweep(const Transformer& model, HookPoint site, std::vector<int> layers, std::vector<Hook> into);

  [[nodiscard]] HookPoint site(int layer) const;
  [[nodiscard]] const std::vector<int>& layers() const { return layers_; }

  /// Runs a trial for its values. With an objective, it also gives the metric.
  LayerValues read(const Trial& trial, Objective* objective = nullptr, float* metric = nullptr);
  /// `extra` is an edit of the embeddings.
  Base begin(const Trial& trial, Objective& objective, Probe* extra = nullptr);
  /// Runs a variant of `base` for each patch, which takes that part of `values`. The patches are in
  /// order of layer. Positions before `first_change` must hold the base's own values already.
  void run(const Base& base, const LayerValues& values, int first_change,
           std::span<const Patch> patches, Objective& objective, PatchReport report);

 private:
  struct Variant;

  [[nodiscard]] const StackSpec& stack() const { return model_.spec().stack_on(site_.side); }
  /// Whether the site comes before the last stack, so that each variant needs a source of its own.
  [[nodiscard]] bool in_source() const;
  /// The parts of `into`, in the order in which they run.
  [[nodiscard]] std::vector<Region> find_receivers(const Trial& trial) const;
  /// Captures that hook point in those layers.
  void capture(HookPoint point, std::span<const int> layers, Lengths lengths,
               std::deque<Capture>& into) const;
  [[nodiscard]] Fork fork(const Base& base, int layer, int position) const;
  void run_variants(const Base& base, std::deque<Variant>& variants, Objective& objective,
                    PatchReport report);
  /// Turns each variant into one that changes only the receivers, as its patch would.
  void follow_paths(const Base& base, std::deque<Variant>& variants);

  const Transformer& model_;
  HookPoint site_;
  std::vector<int> layers_;
  std::vector<Hook> into_;
  HookOrder order_;
  bool after_attention_;  // If so, variants may reuse their first layer's self-attention.
  Context context_;
};

}  // namespace clearhead
