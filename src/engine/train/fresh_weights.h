#pragma once

#include "base/random.h"
#include "families/blueprint.h"
#include "formats/safetensors.h"

namespace clearhead {

/// Standard deviations. These are GPT-2's.
struct Spreads {
  float embeddings = 0.02F;
  float matrices = 0.02F;
};

/// The tensors that a new model starts from, under the names that transformers gives them.
TensorIndex fresh_weights(const Blueprint& blueprint, RandomKey key, Spreads spreads = {});

}  // namespace clearhead
