#pragma once

#include "model/pass.h"
#include "model/weights.h"

namespace clearhead {

/// The whole forward pass: from the batch's ids to the final vector of each wanted token.
Tensor run_stack(Pass& pass, const Weights& weights);

}  // namespace clearhead
