// The one matrix-product loop, under linear layers and both halves of attention.
#pragma once

#include <cstddef>

#include "cpu/simd/simd.h"

namespace clearhead::cpu::CLEARHEAD_LEVEL {

/// The columns that one register tile covers. Weights are stored in panels of this width.
inline constexpr int kPanel = kTileVecs * kLanes;

/// C = A · B, or C += A · B. Strides count floats.
struct Product {
  const float* a;  ///< [rows, depth]
  std::ptrdiff_t a_stride;
  const float* b;  ///< [depth, cols]
  std::ptrdiff_t b_stride;
  std::ptrdiff_t b_panel_stride = kPanel;  ///< From one panel of columns to the next.
  float* c;                                ///< [rows, cols]
  std::ptrdiff_t c_stride;
  int rows;
  int cols;  ///< Rounded up to whole vectors, which B and C must have room for.
  int depth;
  bool accumulate = false;
};

/// Each element of C is one chain of multiply-adds along the depth, in order, whatever the shape.
/// That is why a token gets the same bits alone, in a prompt and in a batch.
void multiply(const Product& product);

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
