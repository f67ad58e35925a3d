// The learned numbers, exactly as the checkpoint has them: nothing is folded or re-centred.
#pragma once

#include <vector>

#include "ops/ops.h"

namespace clearhead {

struct AttentionWeights {
  NormWeights norm;
  LinearWeights qkv;  ///< Queries, keys and values side by side, so that they take one product.
  NormWeights q_norm;
  NormWeights k_norm;
  LinearWeights output;
};

struct CrossAttentionWeights {
  NormWeights norm;
  LinearWeights q;   ///< From the decoder's tokens.
  LinearWeights kv;  ///< From the encoder's output.
  LinearWeights output;
};

struct MlpWeights {
  NormWeights norm;
  LinearWeights up;      ///< Goes through the activation.
  LinearWeights linear;  ///< In a gated network, multiplies it.
  LinearWeights down;
};

struct BlockWeights {
  AttentionWeights attention;
  CrossAttentionWeights cross;
  MlpWeights mlp;
};

struct StackWeights {
  Matrix tokens;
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
