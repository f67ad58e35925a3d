#pragma once

#include <array>
#include <vector>

#include "model/batch_rows.h"

namespace clearhead {

/// Shows a step's values to the probes that want them.
class Taps {
 public:
  Taps(const Operations& operations, const BatchRows& rows, const Context& context, Side side);

  void enter_layer(int layer);
  [[nodiscard]] HookPoint here(Module module, Site site) const {
    return {layer_, module, site, side_};
  }

  [[nodiscard]] bool has_probes() const { return has_probes_; }
  /// Whether the value at that point of the current layer must be worked out.
  [[nodiscard]] bool watched(Module module, Site site) const;
  /// Whether a probe waits at a later point of the current layer, or at the final norm.
  [[nodiscard]] bool watched_later() const;
  [[nodiscard]] std::vector<Probe*> probes_at(Module module, Site site,
                                              const Sequence& sequence) const;

  /// Notes that the step has come to that point.
  void reach(Module module, Site site);
  void show(Module module, Site site, Tensor x);
  /// Shows each head's share of `out`, which is z · weights. If one is edited, their sum replaces
  /// it.
  void show_head_results(Module module, Tensor z, int heads, const LinearWeights& weights,
                         Tensor out);

 private:
  void serve_head_results(const std::vector<Probe*>& probes, const Slice& z, int heads,
                          const LinearWeights& weights, Tensor out) const;

  Operations operations_;
  const BatchRows& rows_;
  std::vector<HookPoint>* passed_points_;
  Side side_;
  int layer_ = HookPoint::kNoLayer;
  bool has_probes_;
  // For each module, a bit for each site of the current layer that was reached.
  std::array<uint64_t, static_cast<size_t>(Module::ln_final) + 1> reached_ = {};
};

}  // namespace clearhead
