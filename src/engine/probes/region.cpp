#include "probes/region.h"

#include <algorithm>
#include <set>

#include "base/error.h"

namespace clearhead {
namespace {

void drop_repeats(std::vector<int>& indices) {
  std::set<int> seen;
  std::erase_if(indices, [&](int index) { return !seen.insert(index).second; });
}

/// Empty stands for all.
void widen(std::vector<int>& chosen, const std::vector<int>& more) {
  if (more.empty()) chosen.clear();
  if (!chosen.empty()) chosen.insert(chosen.end(), more.begin(), more.end());
}

}  // namespace

int resolve_position(int position, int count) {
  if (position >= -count && position < count) return position < 0 ? position + count : position;
  fail(ErrorKind::invalid_argument, "there is no position {}; this text's are 0 to {}", position,
       count - 1);
}

void check_index(int index, int count, std::string_view noun) {
  if (index >= 0 && index < count) return;
  fail(ErrorKind::invalid_argument, "there is no {0} {1}; this model's {0}s are 0 to {2}", noun,
       index, count - 1);
}

std::vector<int> positions_in(PositionRange range, HookPoint point, Extent extent) {
  if (range.step < 1) fail(ErrorKind::invalid_argument, "a slice's step must be 1 or more");
  const int prompt = extent.prompt.positions(point);
  const int most = extent.most.positions(point);
  const auto place = [&](int end) { return std::clamp(end < 0 ? end + prompt : end, 0, most); };
  std::vector<int> positions;
  const int stop = place(range.stop.value_or(most));
  for (int64_t at = place(range.start.value_or(0)); at < stop; at += range.step) {
    if (!range.generated || at >= prompt) positions.push_back(static_cast<int>(at));
  }
  return positions;
}

Region::Region(const Spec& spec, HookPoint point, const Where& where, Extent extent)
    : point_(point), shape_(hook_shape(spec, point)), extent_(extent), where_(where) {
  for (const int head : where.heads) {
    if (shape_.heads == 0)
      fail(ErrorKind::invalid_argument, "{} has no head axis, so it has no head {}", point.name(),
           head);
    if (head < 0 || head >= shape_.heads) {
      fail(ErrorKind::invalid_argument, "{} has no head {}; its heads are 0 to {}", point.name(),
           head, shape_.heads - 1);
    }
  }
  for (const int index : where.indices) {
    if (point.is_grid())
      fail(ErrorKind::invalid_argument, "{} takes no index; choose heads or positions",
           point.name());
    if (index < 0 || index >= shape_.width) {
      fail(ErrorKind::invalid_argument, "{} has no index {}; its last axis has 0 to {}",
           point.name(), index, shape_.width - 1);
    }
  }
  if (where.range) {
    if (!where.positions.empty())
      fail(ErrorKind::invalid_argument, "give {} either positions or a range", point.name());
    where_.positions = positions_in(*where.range, point, extent);
    is_slice_ = !where.range->generated;
    where_.range.reset();
    if (where_.positions.empty()) {
      fail(ErrorKind::invalid_argument, "{} has no {} in this run; the text's are 0 to {}",
           point.name(), where.range->generated ? "new position" : "position of that slice",
           extent.prompt.positions(point) - 1);
    }
  }
  for (int& position : where_.positions) {
    position =
        resolve_position(position, (position < 0 ? extent.prompt : extent.most).positions(point));
  }
  drop_repeats(where_.indices);
  drop_repeats(where_.heads);
  drop_repeats(where_.positions);
  for (const int position : where_.positions)
    ranks_.emplace_back(position, static_cast<int>(ranks_.size()));
  std::ranges::sort(ranks_);
}

int Region::heads() const {
  return where_.heads.empty() ? std::max(shape_.heads, 1) : static_cast<int>(where_.heads.size());
}

int Region::positions() const {
  return ranks_.empty() ? extent_.most.positions(point_) : static_cast<int>(ranks_.size());
}

bool Region::has_head(int head) const {
  return where_.heads.empty() || std::ranges::count(where_.heads, head) > 0;
}

bool Region::has_position(int position) const {
  return ranks_.empty() ||
         std::ranges::binary_search(ranks_, position, {}, &std::pair<int, int>::first);
}

std::vector<size_t> Region::arrange(size_t positions, size_t heads, size_t width) const {
  if (point_.is_grid()) return {heads, positions, width};
  if (shape_.heads > 0) return {positions, heads, width};
  return {positions, width};
}

std::vector<Region::Stretch> Region::stretches(const Slice& slice) const {
  if (ranks_.empty()) return {{slice.first_position, slice.first_position, slice.positions()}};
  std::vector<Stretch> found;
  for (const auto& [position, rank] : ranks_) {
    if (position < slice.first_position || position >= slice.first_position + slice.positions())
      continue;
    Stretch* last = found.empty() ? nullptr : &found.back();
    if (last != nullptr && last->position + last->count == position &&
        last->rank + last->count == rank) {
      ++last->count;
    } else {
      found.push_back({position, rank, 1});
    }
  }
  return found;
}

Tensor Region::block(const Slice& slice, Stretch stretch, int head_rank) const {
  const int index = head(head_rank);
  if (point_.is_grid() && (index < slice.head || index >= slice.head + slice.heads)) return {};
  const Tensor values = point_.is_grid()
                            ? slice.of_head(index).values
                            : slice.values.slice_cols(index * shape_.width, shape_.width);
  return values.slice_rows(stretch.position - slice.first_position, stretch.count);
}

void Region::for_each_column(Tensor block, FunctionRef<void(Tensor, int)> use) const {
  if (where_.indices.empty()) return use(block, 0);
  for (int rank = 0; rank < width(); ++rank) use(block.slice_cols(where_.indices[rank], 1), rank);
}

std::vector<Region> resolve_regions(const Spec& spec, const std::vector<Hook>& hooks, Extent extent,
                                    std::span<const HookPoint> features) {
  std::vector<Region> regions;
  if (hooks.empty()) return regions;
  const HookNames names(spec, features);
  for (const Hook& hook : hooks) {
    for (const HookPoint point : names.match(hook.name)) {
      const Region region(spec, point, hook.where, extent);
      const auto earlier = std::ranges::find(regions, point, &Region::point);
      if (earlier == regions.end()) {
        regions.push_back(region);
        continue;
      }
      Where both = earlier->where();
      widen(both.heads, region.where().heads);
      widen(both.positions, region.where().positions);
      widen(both.indices, region.where().indices);
      *earlier = Region(spec, point, both, extent);
    }
  }
  return regions;
}

}  // namespace clearhead
