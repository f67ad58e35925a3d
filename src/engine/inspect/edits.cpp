#include "inspect/edits.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "base/error.h"

namespace clearhead {
namespace {

/// How one axis of an edit's value lines up with the hook point's.
struct Axis {
  size_t chosen = 1;  ///< Entries in the region.
  size_t whole = 1;   ///< Entries in the hook point, for the prompt.
  bool narrowed = false;
  bool in_order = true;

  size_t size = 1;  ///< Of the value.
  size_t stride = 0;

  /// Where the value holds that entry. Generated positions may lie past its end.
  [[nodiscard]] std::optional<size_t> offset(size_t rank, size_t index) const {
    if (size == 1) return 0;
    const size_t at = narrowed && size == chosen ? rank : index;
    return at < size ? std::optional(at * stride) : std::nullopt;
  }
};

/// Lines the shape up with the last of the axes, as NumPy does. Only a value with all of the hook
/// point's axes may be picked from; with fewer, a whole axis could be taken for another.
bool line_up(const std::vector<size_t>& shape, const std::vector<Axis*>& axes, bool may_pick) {
  if (shape.size() > axes.size()) return false;
  const auto fits = [&](size_t size, const Axis* axis) {
    return size == 1 || size == axis->chosen || (may_pick && size == axis->whole);
  };
  if (!std::equal(shape.rbegin(), shape.rend(), axes.rbegin(), fits)) return false;
  size_t stride = 1;
  for (size_t i = 1; i <= shape.size(); ++i) {
    Axis& axis = *axes[axes.size() - i];
    axis.size = shape[shape.size() - i];
    axis.stride = stride;
    stride *= axis.size;
  }
  return true;
}

class ValueEdit final : public RegionProbe {
 public:
  ValueEdit(Region chosen, const Edit& edit)
      : RegionProbe(std::move(chosen)), kind_(edit.kind), value_(edit.value) {
    const Region& part = region();
    const Lengths prompt = part.extent().prompt;
    const auto axis = [](const std::vector<int>& indices, size_t whole) {
      return Axis{indices.empty() ? whole : indices.size(), whole, !indices.empty(),
                  std::ranges::is_sorted(indices)};
    };
    positions_ = axis(part.where().positions, prompt.positions(point()));
    heads_ = axis(part.where().heads, std::max(part.all_heads(), 1));
    last_ = axis({}, point().is_grid() ? prompt.keys(point()) : part.width());

    std::vector<Axis*> axes = {&positions_, &last_};
    if (part.all_heads() > 0) axes.insert(axes.begin() + (point().is_grid() ? 0 : 1), &heads_);
    // An axis with one chosen entry may be left out, as indexing with a number does.
    std::vector<Axis*> spanned = axes;
    std::erase_if(spanned, [](const Axis* one) { return one->narrowed && one->chosen == 1; });
    const std::vector<size_t>& shape = value_.shape();
    const bool has_all = shape.size() == axes.size();
    if (value_.size() == 0 ||
        !((!has_all && line_up(shape, spanned, false)) || line_up(shape, axes, has_all))) {
      fail(ErrorKind::invalid_argument,
           "a value of shape [{}] does not fit {}; it must broadcast to [{}], or have all the axes "
           "of [{}] to pick from",
           fmt::join(shape, ", "), point().name(),
           fmt::join(part.arrange(positions_.chosen, heads_.chosen, last_.chosen), ", "),
           fmt::join(part.arrange(positions_.whole, heads_.whole, last_.whole), ", "));
    }
    for (const Axis* one : axes) {
      if (one->in_order || one->size != one->whole || one->chosen != one->whole) continue;
      fail(ErrorKind::invalid_argument,
           "the edit of {} lists all {} out of order, so its value could be in either order; sort "
           "them",
           point().name(), one == &heads_ ? "heads" : "positions");
    }
  }

  [[nodiscard]] bool edits() const override { return true; }

  void visit(const Backend& backend, const Slice& slice) override { edit(backend, slice, false); }
  void visit_gradient(const Backend& backend, const Slice& slice) override {
    if (kind_ != Edit::Kind::add) edit(backend, slice, true);
  }

 private:
  /// A gradient is scaled as its value was, and ends where that was replaced.
  void edit(const Backend& backend, const Slice& slice, bool is_gradient) {
    for (const Region::Stretch stretch : region().stretches(slice)) {
      for (int rank = 0; rank < region().heads(); ++rank) {
        const Tensor block = region().block(slice, stretch, rank);
        const std::optional<size_t> head = heads_.offset(rank, region().head(rank));
        if (!block || !head) continue;
        thread_local std::vector<float> host;  // Shared, as a run may have thousands of edits.
        host.resize(static_cast<size_t>(block.rows) * block.cols);
        const Tensor rows = Tensor::dense(host.data(), block.rows, block.cols);
        backend.copy(block, rows);
        for (int i = 0; i < rows.rows; ++i) {
          if (const auto row = positions_.offset(stretch.rank + i, stretch.position + i)) {
            change(rows.row(i), rows.cols, value_.data() + *head + *row, is_gradient);
          }
        }
        backend.copy(rows, block);
      }
    }
  }

  void change(float* x, size_t count, const float* value, bool is_gradient) const {
    const size_t step = last_.size == 1 ? 0 : 1;
    if (step == 1) count = std::min(count, last_.size);
    for (size_t i = 0; i < count; ++i, value += step) {
      if (kind_ == Edit::Kind::replace) {
        x[i] = is_gradient ? 0 : *value;
      } else if (x[i] != kMasked) {  // Scaling a masked score by 0 would give NaN.
        x[i] = kind_ == Edit::Kind::add ? x[i] + *value : x[i] * *value;
      }
    }
  }

  Edit::Kind kind_;
  Array value_;
  Axis positions_;
  Axis heads_;
  Axis last_;
};

class CallbackEdit final : public RegionProbe {
 public:
  CallbackEdit(Region chosen, Edit::Callback callback)
      : RegionProbe(std::move(chosen)), callback_(std::move(callback)) {
    if (!callback_)
      fail(ErrorKind::invalid_argument, "the edit of {} has no callback", point().name());
  }

  [[nodiscard]] bool edits() const override { return true; }
  [[nodiscard]] bool wants_heads_together() const override { return true; }

  void visit(const Backend& backend, const Slice& slice) override {
    const Region& part = region();
    std::vector<Region::Stretch> stretches = part.stretches(slice);
    std::ranges::sort(stretches, {}, &Region::Stretch::rank);
    HookInfo info{point().name(), point().layer};
    for (int rank = 0; part.all_heads() > 0 && rank < part.heads(); ++rank)
      info.heads.push_back(part.head(rank));
    for (const Region::Stretch stretch : stretches) {
      for (int i = 0; i < stretch.count; ++i) info.positions.push_back(stretch.position + i);
    }
    if (info.positions.empty()) return;

    const bool grid = point().is_grid();
    const size_t positions = info.positions.size();
    const size_t heads = part.heads();
    const size_t width = grid ? slice.values.cols : part.width();
    const std::vector<size_t> shape = part.arrange(positions, heads, width);
    Array values(shape);
    const auto for_each_block = [&](const auto& move) {
      size_t row = 0;
      for (const Region::Stretch stretch : stretches) {
        for (size_t rank = 0; rank < heads; ++rank) {
          const Tensor block = part.block(slice, stretch, static_cast<int>(rank));
          float* start =
              values.data() + (grid ? rank * positions + row : row * heads + rank) * width;
          move(block, Tensor{start, block.rows, block.cols,
                             static_cast<std::ptrdiff_t>(grid ? width : heads * width)});
        }
        row += stretch.count;
      }
    };
    for_each_block([&](Tensor block, Tensor host) { backend.copy(block, host); });
    callback_(values, info);
    if (values.shape() != shape) {
      fail(ErrorKind::invalid_argument, "the callback at {} gave shape [{}], but must keep [{}]",
           info.name, fmt::join(values.shape(), ", "), fmt::join(shape, ", "));
    }
    for_each_block([&](Tensor block, Tensor host) { backend.copy(host, block); });
  }

 private:
  Edit::Callback callback_;
};

}  // namespace

Edit zero(std::string hook, Where where) {
  return replace(std::move(hook), Array::scalar(0), std::move(where));
}
Edit replace(std::string hook, Array value, Where where) {
  return {{std::move(hook), std::move(where)}, Edit::Kind::replace, std::move(value)};
}
Edit add(std::string hook, Array value, Where where) {
  return {{std::move(hook), std::move(where)}, Edit::Kind::add, std::move(value)};
}
Edit scale(std::string hook, Array value, Where where) {
  return {{std::move(hook), std::move(where)}, Edit::Kind::scale, std::move(value)};
}
Edit apply(std::string hook, Edit::Callback callback, Where where) {
  return {{std::move(hook), std::move(where)}, Edit::Kind::apply, {}, std::move(callback)};
}

std::unique_ptr<Probe> make_edit(Region region, const Edit& edit) {
  if (edit.kind == Edit::Kind::apply)
    return std::make_unique<CallbackEdit>(std::move(region), edit.callback);
  return std::make_unique<ValueEdit>(std::move(region), edit);
}

void Probes::add_edits(const Spec& spec, const Edits& edits, Extent extent) {
  for (const Edit& edit : edits) {
    for (const HookPoint point : match_hook_points(spec, edit.hook.name)) {
      add(*owned_.emplace_back(make_edit({spec, point, edit.hook.where, extent}, edit)));
    }
  }
}

}  // namespace clearhead
