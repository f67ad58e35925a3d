#pragma once

#include <utility>

#include "base/tensor.h"
#include "cpu/simd/simd.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {

/// In each run of four lanes, interleaves the first or second halves of `a` and `b`.
template <int kHalf, size_t... kLane>
inline Vec interleave(Vec a, Vec b, std::index_sequence<kLane...> /*lanes*/) {
  return Vec{(kLane % 2 == 0 ? a : b)[kLane / 4 * 4 + 2 * kHalf + kLane % 4 / 2]...};
}

/// to[col · stride + row] = from[row, col]. Squares of four are what every level shuffles well, so
/// a vector takes several, one below the other.
inline void transpose(Tensor from, float* to, std::ptrdiff_t stride) {
  constexpr auto kEachLane = std::make_index_sequence<kLanes>();
  const int rows = from.rows / kLanes * kLanes;
  const int cols = from.cols / 4 * 4;
  for (int row = 0; row < rows; row += kLanes) {
    for (int col = 0; col < cols; col += 4) {
      Vec v[4];
      CLEARHEAD_UNROLL
      for (int i = 0; i < 4; ++i) v[i] = load_fours(from.row(row + i) + col, 4 * from.stride);
      CLEARHEAD_UNROLL
      for (int round = 0; round < 2; ++round) {  // Two perfect shuffles make a transpose.
        const Vec before[4] = {v[0], v[1], v[2], v[3]};
        v[0] = interleave<0>(before[0], before[2], kEachLane);
        v[1] = interleave<1>(before[0], before[2], kEachLane);
        v[2] = interleave<0>(before[1], before[3], kEachLane);
        v[3] = interleave<1>(before[1], before[3], kEachLane);
      }
      CLEARHEAD_UNROLL
      for (int i = 0; i < 4; ++i) store(v[i], to + (col + i) * stride + row);
    }
  }
  for (int row = 0; row < from.rows; ++row) {
    for (int col = row < rows ? cols : 0; col < from.cols; ++col) {
      to[col * stride + row] = from.row(row)[col];
    }
  }
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
