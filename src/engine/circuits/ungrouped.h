#pragma once

#include "model/transformer.h"

namespace clearhead {

/// The same model, in which heads that share keys and values each have a copy of those weights. So
/// each head has inputs of its own.
Transformer with_ungrouped_heads(const Transformer& model);

}  // namespace clearhead
