#include "probes/edits.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "probes/projection.h"
#include "probes/splice.h"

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
  /// For how many of `count` entries, from the one at `offset` on, the value has a number.
  [[nodiscard]] int covered(size_t offset, int count) const {
    return size == 1 ? count : static_cast<int>(std::min<size_t>(count, size - offset / stride));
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
  ValueEdit(Region chosen, EditKind kind, std::shared_ptr<EditValue> value)
      : RegionProbe(std::move(chosen)), kind_(kind), value_(std::move(value)) {
    const Region& part = region();
    const Lengths prompt = part.extent().prompt;
    const auto axis = [](const std::vector<int>& indices, size_t whole) {
      return Axis{indices.empty() ? whole : indices.size(), whole, !indices.empty(),
                  std::ranges::is_sorted(indices)};
    };
    positions_ = axis(part.where().positions, prompt.positions(point()));
    heads_ = axis(part.where().heads, std::max(part.all_heads(), 1));
    last_ =
        axis(part.where().indices, point().is_grid() ? prompt.keys(point()) : part.whole_width());

    std::vector<Axis*> axes = {&positions_, &last_};
    if (part.all_heads() > 0) axes.insert(axes.begin() + (point().is_grid() ? 0 : 1), &heads_);
    // An axis with one chosen entry may be left out, as indexing with a number does.
    std::vector<Axis*> spanned = axes;
    std::erase_if(spanned, [](const Axis* one) { return one->narrowed && one->chosen == 1; });
    const std::vector<size_t>& shape = value_->array().shape();
    const bool has_all = shape.size() == axes.size();
    if (value_->array().size() == 0 ||
        !((!has_all && line_up(shape, spanned, false)) || line_up(shape, axes, has_all))) {
      fail(ErrorKind::invalid_argument,
           "a value of shape [{}] does not fit {}; it must broadcast to [{}], or have all the axes "
           "of [{}] to pick from",
           fmt::join(shape, ", "), point().name(),
           fmt::join(part.arrange(positions_.chosen, heads_.chosen, last_.chosen), ", "),
           fmt::join(part.arrange(positions_.whole, heads_.whole, last_.whole), ", "));
    }
    // A run that grows may give a slice as many positions as the prompt has, by chance.
    if (part.is_slice() && positions_.size == positions_.whole) positions_.narrowed = false;
    for (const Axis* one : axes) {
      if (one->in_order || one->size != one->whole || one->chosen != one->whole) continue;
      fail(ErrorKind::invalid_argument,
           "the edit of {} lists all {} out of order, so its value could be in either order; sort "
           "them",
           point().name(),
           one == &heads_  ? "heads"
           : one == &last_ ? "indices"
                           : "positions");
    }
  }

  [[nodiscard]] bool edits() const override { return true; }

  void visit(const Operations& operations, const Slice& slice) override {
    float* value = value_->on(operations.backend());
    const auto stride = static_cast<std::ptrdiff_t>(positions_.size == 1 ? 0 : positions_.stride);
    for (const Region::Stretch stretch : region().stretches(slice)) {
      const std::optional<size_t> row = positions_.offset(stretch.rank, stretch.position);
      for (int rank = 0; row && rank < region().heads(); ++rank) {
        Tensor block = region().block(slice, stretch, rank);
        const std::optional<size_t> head = heads_.offset(rank, region().head(rank));
        if (!block || !head) continue;
        block.rows = positions_.covered(*row, block.rows);
        if (!last_.narrowed) block.cols = last_.covered(0, block.cols);
        region().for_each_column(block, [&](Tensor part, int column) {
          const size_t col =
              last_.narrowed ? last_.offset(column, region().where().indices[column]).value_or(0)
                             : 0;
          operations.edit(part, {kind_,
                                 {value + *head + *row + col, part.rows,
                                  last_.size == 1 ? 1 : part.cols, stride}});
        });
      }
    }
  }

 private:
  EditKind kind_;
  std::shared_ptr<EditValue> value_;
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
  [[nodiscard]] bool passes_gradient() const override { return false; }
  [[nodiscard]] bool calls_back() const override { return true; }
  [[nodiscard]] bool wants_heads_together() const override { return true; }

  void visit(const Operations& operations, const Slice& slice) override {
    const Backend& backend = operations.backend();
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
          const auto stride = static_cast<std::ptrdiff_t>(grid ? width : heads * width);
          part.for_each_column(block, [&](Tensor own, int column) {
            move(own, Tensor{start + column, own.rows, own.cols, stride});
          });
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

Edit project_out(std::string hook, Array directions, Where where) {
  return {{std::move(hook), std::move(where)}, Edit::Kind::project_out, std::move(directions)};
}
Edit splice(const Sae& sae, bool error_term, Where where) {
  return {.hook = {sae.config().output_hook, std::move(where)},
          .kind = Edit::Kind::splice,
          .sae = sae,
          .error_term = error_term};
}

std::unique_ptr<Probe> make_edit(Region region, const Edit& edit) {
  if (edit.kind == Edit::Kind::project_out) return make_projection(std::move(region), edit.value);
  if (edit.kind == Edit::Kind::apply)
    return std::make_unique<CallbackEdit>(std::move(region), edit.callback);
  const EditKind kind = edit.kind == Edit::Kind::replace ? EditKind::replace
                        : edit.kind == Edit::Kind::add   ? EditKind::add
                                                         : EditKind::scale;
  return make_edit(std::move(region), kind, std::make_shared<EditValue>(edit.value));
}

std::unique_ptr<Probe> make_edit(Region region, EditKind kind, std::shared_ptr<EditValue> value) {
  return std::make_unique<ValueEdit>(std::move(region), kind, std::move(value));
}

bool depends_on_position(const Edit& edit) {
  return !edit.hook.where.positions.empty() || edit.hook.where.range ||
         (edit.kind != Edit::Kind::project_out && edit.value.shape().size() > 1);
}

float* EditValue::on(const Backend& backend) {
  if (backend.shares_host_memory()) return array_.data();
  if (!uploaded_) {
    uploaded_ = backend.allocate(sizeof(float) * array_.size());
    const Tensor host = Tensor::dense(array_.data(), 1, static_cast<int>(array_.size()));
    backend.copy(host, Tensor::dense(reinterpret_cast<float*>(uploaded_.get()), 1, host.cols));
  }
  return reinterpret_cast<float*>(uploaded_.get());
}

void Probes::add_edits(const Transformer& model, const Edits& edits, Extent extent) {
  if (edits.empty()) return;
  const Spec& spec = model.spec();
  for (const Edit& edit : edits) {
    if (edit.kind != Edit::Kind::splice) continue;
    const HookPoint point = features_point(spec, edit.sae.value());
    if (std::ranges::count(features_, point) > 0)
      fail(ErrorKind::invalid_argument, "two autoencoders would both have {}; splice one",
           point.name());
    features_.push_back(point);
  }
  const HookNames names(spec, features_);
  for (const Edit& edit : edits) {
    const std::optional<PositionRange>& range = edit.hook.where.range;
    for (const HookPoint point : names.match(edit.hook.name)) {
      // The last new token is never read, so a short generation may have no new position. Nor has
      // an encoder, which a pattern may match too.
      const bool may_lack =
          Lengths{.tokens = 1}.positions(point) == 1 || point.name() != edit.hook.name;
      if (range && range->generated && extent.generates && may_lack &&
          positions_in(*range, point, extent).empty())
        continue;
      Region region(spec, point, edit.hook.where, extent);
      if (edit.kind != Edit::Kind::splice) {
        add(*owned_.emplace_back(make_edit(std::move(region), edit)));
        continue;
      }
      for (auto& probe : make_splice(model, std::move(region), *edit.sae, edit.error_term))
        add(*owned_.emplace_back(std::move(probe)));
    }
  }
}

}  // namespace clearhead
