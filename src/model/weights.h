// The learned numbers, exactly as the checkpoint has them: nothing is folded or re-centred.
#pragma once

#include <vector>

#include "ops/ops.h"

namespace clearhead {

struct LinearWeights {
  Matrix matrix;
  const float* bias = nullptr;
};

struct NormWeights {
  const float* gain = nullptr;
  const float* bias = nullptr;
};

struct AttentionWeights {
  NormWeights norm;
  LinearWeights qkv;  ///< Queries, keys and values side by side, so that they take one product.
  LinearWeights output;
};

struct MlpWeights {
  NormWeights norm;
  LinearWeights up;
  LinearWeights down;
};

struct BlockWeights {
  AttentionWeights attention;
  MlpWeights mlp;
};

struct StackWeights {
  Matrix positions;
  std::vector<BlockWeights> blocks;
  NormWeights final_norm;
};

struct Weights {
  Matrix tokens;
  StackWeights stack;
  LinearWeights head;  ///< A tied head is the same matrix as `tokens`, not a copy.
};

}  // namespace clearhead
