// What a transformer is, as plain data. The block reads this and never asks for the family.
#pragma once

#include <string>
#include <vector>

#include "ops/ops.h"

namespace clearhead {

/// What may differ from one layer to the next.
struct LayerSpec {
  float attention_scale = 1;  ///< Usually 1/√d.
};

/// A stack of blocks.
struct StackSpec {
  std::vector<LayerSpec> layers;
  HeadShape shape;
  int mlp_width = 0;
  bool causal = false;

  [[nodiscard]] int depth() const { return static_cast<int>(layers.size()); }
};

struct Spec {
  std::string family;  ///< For messages only.
  int vocab = 0;
  int width = 0;    ///< Of the residual stream.
  int context = 0;  ///< The most tokens in one sequence.

  NormKind norm = NormKind::layer;
  float norm_epsilon = 1e-5F;
  Activation activation = Activation::gelu;

  StackSpec stack;
};

}  // namespace clearhead
