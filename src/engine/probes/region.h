#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "base/function_ref.h"
#include "clearhead/hooks.hpp"
#include "model/hooks.h"

namespace clearhead {

/// Checks a position among `count`; a negative one counts from the end.
int resolve_position(int position, int count);
/// Checks a layer or a head, which `noun` says.
void check_index(int index, int count, std::string_view noun);

/// How long a run's prompt is, and how long the run may grow.
struct Extent {
  Extent(Lengths fixed) : prompt(fixed), most(fixed) {}
  Extent(Lengths prompt, Lengths most) : prompt(prompt), most(most), generates(true) {}

  Lengths prompt;
  Lengths most;
  bool generates = false;
};

/// The positions in a range. There may be none.
std::vector<int> positions_in(PositionRange range, HookPoint point, Extent extent);

/// The chosen heads, positions and indices of one hook point. An index into what is chosen is a
/// rank.
class Region {
 public:
  /// Throws, saying what would fit, if a head or position does not exist.
  Region(const Spec& spec, HookPoint point, const Where& where, Extent extent);

  [[nodiscard]] HookPoint point() const { return point_; }
  [[nodiscard]] const Extent& extent() const { return extent_; }
  /// What was chosen, each once and none negative.
  [[nodiscard]] const Where& where() const { return where_; }
  /// Whether its positions came from a slice, which may reach past the prompt.
  [[nodiscard]] bool is_slice() const { return is_slice_; }
  /// Of the whole hook point; 0 if it has no head axis.
  [[nodiscard]] int all_heads() const { return shape_.heads; }

  [[nodiscard]] int heads() const;
  [[nodiscard]] int head(int rank) const {
    return where_.heads.empty() ? rank : where_.heads[rank];
  }
  [[nodiscard]] int positions() const;
  [[nodiscard]] int width() const {
    return where_.indices.empty() ? whole_width() : static_cast<int>(where_.indices.size());
  }
  [[nodiscard]] int whole_width() const {
    return point_.is_grid() ? extent_.most.keys(point_) : shape_.width;
  }
  [[nodiscard]] bool has_head(int head) const;
  [[nodiscard]] bool has_position(int position) const;

  /// Puts sizes in the order of TransformerLens's axes, leaving out a head axis that isn't there.
  [[nodiscard]] std::vector<size_t> arrange(size_t positions, size_t heads, size_t width) const;
  [[nodiscard]] std::vector<size_t> shape() const { return arrange(positions(), heads(), width()); }

  /// Chosen positions that are neighbours both in the text and in rank.
  struct Stretch {
    int position;
    int rank;
    int count;
  };
  [[nodiscard]] std::vector<Stretch> stretches(const Slice& slice) const;
  /// One head's values over a stretch; null if the slice does not hold that head.
  [[nodiscard]] Tensor block(const Slice& slice, Stretch stretch, int head_rank) const;
  /// Calls use(columns, rank) for the chosen columns of a block: all at once, or one by one.
  void for_each_column(Tensor block, FunctionRef<void(Tensor, int)> use) const;

 private:
  HookPoint point_;
  HookShape shape_;
  Extent extent_;
  Where where_;
  bool is_slice_ = false;
  std::vector<std::pair<int, int>> ranks_;  // Each chosen position and its rank, by position.
};

/// A probe that wants only its region.
class RegionProbe : public Probe {
 public:
  explicit RegionProbe(Region region) : Probe(region.point()), region_(std::move(region)) {}

  [[nodiscard]] const Region& region() const { return region_; }
  [[nodiscard]] bool wants_head(int head) const override { return region_.has_head(head); }
  [[nodiscard]] bool wants_position(int position) const override {
    return region_.has_position(position);
  }

 private:
  Region region_;
};

/// A region for each point that the hooks match. Parts of one point are joined.
std::vector<Region> resolve_regions(const Spec& spec, const std::vector<Hook>& hooks, Extent extent,
                                    std::span<const HookPoint> features = {});

}  // namespace clearhead
