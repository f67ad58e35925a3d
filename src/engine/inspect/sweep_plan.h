// From a sweep's options to its patches.
#pragma once

#include <vector>

#include "inspect/sweep.h"

namespace clearhead {

struct SweepPlan {
  /// `features` are the hook points of the autoencoders that are spliced in.
  SweepPlan(const Spec& spec, const PatchOptions& options, std::span<const HookPoint> features);

  HookPoint site;
  std::string name;  ///< Such as "blocks.*.attn.hook_z".
  std::vector<int> layers;
  PatchAxis by = PatchAxis::head;

  /// The axes of a case's effects, if the longest case has so many positions.
  [[nodiscard]] std::vector<size_t> shape(size_t positions) const;

  struct Case {
    std::vector<Patch> patches;
    std::vector<size_t> cells;  ///< Where each one's effect belongs.
  };
  /// `positions` are the case's along the position axis; `chosen` says that they are not all.
  [[nodiscard]] Case patches(const std::vector<int>& positions, bool chosen,
                             size_t most_positions) const;

 private:
  void find_site(const Spec& spec, std::string given, std::span<const HookPoint> features);

  std::vector<int> columns_;  // Each layer's heads or neurons; 1 for a sweep by position.
};

}  // namespace clearhead
