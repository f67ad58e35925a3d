#pragma once

#include "model/pass.h"
#include "model/weights.h"

namespace clearhead {

/// The whole forward pass: from the batch's ids to the final vector of each wanted token.
Tensor run_stack(Pass& pass, const StackWeights& weights);
/// One layer of that, from the stream `x`. The first starts from the ids, and the last ends with
/// the final norm.
Tensor run_layer(Pass& pass, const StackWeights& weights, int layer, Tensor x);
/// Turns an encoder's output into the keys and values that each layer of the decoder attends to.
void project_source(Pass& pass, Tensor source, const StackWeights& decoder);

}  // namespace clearhead
