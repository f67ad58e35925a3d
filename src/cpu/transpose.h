#pragma once

#include <cstring>

#include "base/tensor.h"
#include "cpu/simd/simd.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {

/// to[col · stride + row] = from[row, col], in squares of four, which every level shuffles well.
inline void transpose(Tensor from, float* to, std::ptrdiff_t stride) {
  using Quad = float __attribute__((vector_size(16)));
  const int rows = from.rows / 4 * 4;
  const int cols = from.cols / 4 * 4;
  for (int col = 0; col < cols; col += 4) {
    for (int row = 0; row < rows; row += 4) {
      Quad q[4];
      for (int i = 0; i < 4; ++i) std::memcpy(&q[i], from.row(row + i) + col, sizeof(Quad));
      for (int round = 0; round < 2; ++round) {  // Two perfect shuffles make a transpose.
        const Quad shuffled[4] = {{q[0][0], q[2][0], q[0][1], q[2][1]},
                                  {q[0][2], q[2][2], q[0][3], q[2][3]},
                                  {q[1][0], q[3][0], q[1][1], q[3][1]},
                                  {q[1][2], q[3][2], q[1][3], q[3][3]}};
        for (int i = 0; i < 4; ++i) q[i] = shuffled[i];
      }
      for (int i = 0; i < 4; ++i) std::memcpy(to + (col + i) * stride + row, &q[i], sizeof(Quad));
    }
  }
  for (int row = 0; row < from.rows; ++row) {
    for (int col = row < rows ? cols : 0; col < from.cols; ++col)
      to[col * stride + row] = from.row(row)[col];
  }
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
