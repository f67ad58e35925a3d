#pragma once

#include <optional>

#include "formats/safetensors.h"

namespace clearhead {

/// What LoRA adds to one matrix.
struct LoraUpdate {
  StoredTensor a;                         ///< [rank, inputs]
  StoredTensor b;                         ///< [outputs, rank]
  std::optional<StoredTensor> magnitude;  ///< [outputs]: in DoRA, each output's length.
  float scale = 1;
  bool transposed = false;  ///< The matrix is [inputs, outputs], as a Conv1D or an embedding is.
};

/// A tensor that gives W + s·B·A as it is read, so the sum is never held whole. An element's bits
/// do not depend on the range that it is read in. The shapes must fit.
StoredTensor merge_lora(const StoredTensor& weight, LoraUpdate update);

}  // namespace clearhead
