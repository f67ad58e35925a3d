// The one matrix-product loop, under linear layers and both halves of attention, at every dtype.
#pragma once

#include <cstddef>

#include "base/dtype.h"
#include "cpu/bf16.h"
#include "cpu/codes.h"
#include "cpu/int8.h"
#include "cpu/simd/simd.h"

namespace clearhead::cpu::CLEARHEAD_LEVEL {

/// A product's depth, and where it starts, must be multiples of this.
constexpr int depth_step(Dtype dtype) {
  return dtype == Dtype::int8 || dtype == Dtype::int4 ? kGroup : dtype == Dtype::bf16 ? 2 : 1;
}

/// Whether A is plain floats, so that activations can be used without a copy.
constexpr bool takes_floats(Dtype dtype) {
  return dtype == Dtype::f32 || (dtype == Dtype::bf16 && !kBf16Inputs);
}

/// The words that this much depth takes in a row of A.
constexpr std::ptrdiff_t input_words(Dtype dtype, std::ptrdiff_t depth) {
  if (dtype == Dtype::int8) return depth / kGroup * kInputGroupWords;
  if (dtype == Dtype::int4) return depth / kCodeGroup * kCodeInputWords;
  return takes_floats(dtype) ? depth : depth / 2;
}

/// The same in a panel of B. For int4, see CodeLayout.
constexpr std::ptrdiff_t panel_words(Dtype dtype, std::ptrdiff_t depth) {
  if (dtype == Dtype::int8) return depth / kGroup * kPanelGroupWords;
  return (dtype == Dtype::bf16 ? depth / 2 : depth) * kPanel;
}

/// C = A · B, or C += A · B. Strides count words.
struct Product {
  Dtype dtype;
  const Word* a;  ///< [rows, depth]
  std::ptrdiff_t a_stride;
  const Word* b;  ///< Panels of columns, each as [depth, kPanel].
  std::ptrdiff_t panel_stride;
  float* c;  ///< [rows, cols]
  std::ptrdiff_t c_stride;
  int rows;
  int cols;  ///< Rounded up to whole vectors, and for bytes to panels. B and C must have that room.
  int depth;
  bool accumulate = false;
  const Word* next_b = nullptr;  ///< The panel that the caller will want next, if it knows.
  /// For int4. Its panels are given from their start, and A meets them at `first_depth`.
  const Quantization* quantization = nullptr;
  int first_depth = 0;
  /// For one tile of those: its factors as [group][2][column], and the levels' bytes.
  const float* factors = nullptr;
  const Word* table = nullptr;
};

/// Each element of C is one chain of multiply-adds along the depth, in order, whatever the shape.
/// That is why a token gets the same bits alone, in a prompt and in a batch.
void multiply(const Product& product);
/// Its case for int4.
void multiply_codes(const Product& product);

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
