// The learned numbers, exactly as the checkpoint has them: nothing is folded or re-centred.
#pragma once

#include <vector>

#include "model/spec.h"

namespace clearhead {

/// One of a mixture's MLPs. It has no biases.
struct ExpertWeights {
  LinearWeights up;
  LinearWeights linear;
  LinearWeights output;
};

/// A sublayer has those of its mixer.
struct SublayerWeights {
  NormWeights norm;

  LinearWeights qkv;  ///< Attention: queries, keys and values side by side, in one product.
  NormWeights q_norm;
  NormWeights k_norm;

  LinearWeights q;   ///< Cross-attention: from the decoder's tokens,
  LinearWeights kv;  ///< and from the encoder's output.

  LinearWeights up;      ///< MLP: goes through the activation,
  LinearWeights linear;  ///< which this multiplies, if it is gated.

  LinearWeights router;  ///< A mixture of experts: a score for each.
  std::vector<ExpertWeights> experts;

  LinearWeights output;  ///< Back to the width of the residual stream.
  NormWeights output_norm;
};

/// In the order of LayerSpec::sublayers.
using BlockWeights = std::vector<SublayerWeights>;

struct StackWeights {
  Matrix tokens;
  LinearWeights token_projection;
  Matrix positions;
  Matrix token_types;
  Matrix distance_bias;  ///< [buckets, heads], for all layers.
  NormWeights embedding_norm;
  std::vector<BlockWeights> blocks;
  NormWeights final_norm;
};

struct HeadWeights {
  LinearWeights hidden;
  NormWeights norm;
  LinearWeights output;
};

/// What a Spec does not call for is null. Tied matrices share their memory.
struct Weights {
  StackWeights encoder;
  StackWeights stack;
  HeadWeights head;

  [[nodiscard]] const StackWeights& of(const StackSpec& spec) const {
    return spec.side == Side::encoder ? encoder : stack;
  }
};

}  // namespace clearhead
