#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "model/hooks.h"

namespace clearhead {

/// The order in which a run works its hook points out.
class HookOrder {
 public:
  using Turn = std::pair<std::ptrdiff_t, std::ptrdiff_t>;

  explicit HookOrder(const Spec& spec) : points_(hook_points(spec, true)) {
    // Cross-attention's keys and values are made before the decoder starts.
    std::stable_partition(points_.begin(), points_.end(), [](HookPoint point) {
      return Lengths{.source = 1}.positions(point) == 1;
    });
  }

  [[nodiscard]] bool has(HookPoint point) const { return of(point).first < std::ssize(points_); }

  /// When the probe at `place` among a sequence's `edits` is served; by default, one after them
  /// all. Features are served within their splice.
  [[nodiscard]] Turn of(HookPoint point, std::span<Probe* const> edits = {},
                        std::optional<std::ptrdiff_t> place = {}) const {
    const auto splice = std::ranges::find(edits, point, &Probe::features);
    if (splice != edits.end()) return of((*splice)->point(), edits, splice - edits.begin());
    point.features = 0;
    return {std::ranges::find(points_, point) - points_.begin(), place.value_or(std::ssize(edits))};
  }

 private:
  std::vector<HookPoint> points_;
};

}  // namespace clearhead
