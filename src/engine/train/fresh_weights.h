#pragma once

#include "base/random.h"
#include "families/blueprint.h"
#include "formats/safetensors.h"

namespace clearhead {

/// The tensors that a new model starts from, under the names that transformers gives them.
TensorIndex fresh_weights(const Blueprint& blueprint, RandomKey key);

}  // namespace clearhead
