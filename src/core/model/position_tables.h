#pragma once

#include "model/batch.h"
#include "model/weights.h"

namespace clearhead {

/// What the layers of one step need to know of positions, worked out once.
class PositionTables {
 public:
  PositionTables(const Operations& operations, Context& context, Batch batch,
                 const PositionSpec& spec, const StackSpec& stack, const StackWeights& weights);

  /// For RotaryOp::cos_sin. Null unless a layer of the stack rotates in that way.
  [[nodiscard]] Tensor cos_sin(const RotarySpec& rotary) const;
  /// For AttentionOp::distance_bias.
  [[nodiscard]] Tensor distance_bias() const { return distance_bias_; }

 private:
  void add_cos_sin(const Backend& backend, Batch batch, const RotarySpec& rotary);

  Context& context_;
  Tensor distance_bias_;
};

}  // namespace clearhead
