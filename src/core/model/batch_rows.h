#pragma once

#include <span>

#include "model/batch.h"

namespace clearhead {

/// Which row of a step's tensors belongs to which token of which sequence. A forked sequence has no
/// rows until it joins, at its layer.
class BatchRows {
 public:
  BatchRows(const PositionSpec& positions, Context& context, Batch batch);

  /// For every token, joined or not.
  [[nodiscard]] std::span<const int> ids() const { return context_.ids; }
  [[nodiscard]] std::span<const int> positions() const { return context_.positions; }
  [[nodiscard]] std::span<const int> types() const { return context_.types; }
  [[nodiscard]] int size() const { return static_cast<int>(context_.ids.size()); }
  [[nodiscard]] Batch all() const { return all_; }

  /// The sequences that have joined, and their rows.
  [[nodiscard]] Batch joined() const { return all_.first(joined_); }
  [[nodiscard]] std::span<AttentionSpan> spans() const {
    return std::span(context_.spans).first(joined_);
  }

  [[nodiscard]] bool forked() const { return !all_.empty() && all_[0].fork != nullptr; }
  [[nodiscard]] int first_layer() const { return forked() ? all_[0].fork->layer : 0; }
  /// Lets the next fork join, if it does so in this layer: at its start, or else after its
  /// attention. Returns null if none does.
  const Fork* join(int layer, bool after_attention);

  /// The rows of `x` whose outputs were asked for.
  [[nodiscard]] Tensor wanted(const Backend& backend, Tensor x) const;

 private:
  Context& context_;
  Batch all_;
  size_t joined_;
  int wanted_ = 0;
};

}  // namespace clearhead
