#pragma once

#include <vector>

#include "model/taps.h"

namespace clearhead {

/// The hook points at which each head has its own copy of the residual stream, for one of Q, K and
/// V. One product serves all heads, so the copies are made on the side, and only a head whose copy
/// is edited is worked out again.
struct HeadInputs {
  Operations operations;
  Tensor stream;  ///< [T, D]
  NormOp norm;
  LinearWeights weights;
  Tensor qkv;  ///< norm(stream) · weights
  int dim = 0;
  int heads = 0;
  int first_output = 0;  ///< Of head 0, in `qkv`.

  void serve(const Taps& taps, const BatchRows& rows, Site site) const;
};

}  // namespace clearhead
