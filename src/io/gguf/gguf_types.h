// GGUF's types of tensor, and how each lays out a block of weights.
#pragma once

#include <cstdint>
#include <string>

#include "base/quantization.h"

namespace clearhead {

struct GgufType {
  uint32_t id;
  const char* name;
  int block_weights;
  int block_bytes;
  Quantization quantization = {};  ///< Unset for floats.
  /// Writes the block's block_weights / kCodeGroup groups.
  void (*unpack)(const uint8_t* block, QuantizedGroup* groups) = nullptr;
};

/// Throws, naming the type, unless clearhead reads it. `tensor` says where it was met.
const GgufType& gguf_type(uint32_t id, const std::string& tensor);

}  // namespace clearhead
