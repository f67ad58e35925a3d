// What every quantised format does to a group. There is a group in each lane, so that no step has
// to look across lanes.
#pragma once

#include "cpu/simd/simd.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {

/// The Hadamard transform of `kSize` elements that lie `kStride` apart: sums and differences of
/// ever more distant pairs.
template <int kSize, int kStride>
inline void butterflies(Vec* elements) {
  Vec v[kSize];
  CLEARHEAD_UNROLL
  for (int i = 0; i < kSize; ++i) v[i] = elements[i * kStride];
  CLEARHEAD_UNROLL
  for (int gap = 1; gap < kSize; gap *= 2) {
    CLEARHEAD_UNROLL
    for (int i = 0; i < kSize; ++i) {
      if ((i & gap) != 0) continue;
      const Vec sum = v[i] + v[i + gap];
      v[i + gap] = v[i] - v[i + gap];
      v[i] = sum;
    }
  }
  CLEARHEAD_UNROLL
  for (int i = 0; i < kSize; ++i) elements[i * kStride] = v[i];
}

/// Done twice, it multiplies by kSize. It goes in two rounds that each fit the registers.
template <int kSize>
void hadamard(Vec (&values)[kSize]) {
  for (int i = 0; i < kSize; i += 8) butterflies<8, 1>(values + i);
  for (int i = 0; i < 8; ++i) butterflies<kSize / 8, 8>(values + i);
}

/// Four elements, rounded to whole steps, as bytes that are 128 too large.
inline BitsVec to_bytes(const Vec* four, Vec steps_per_unit) {
  BitsVec bytes{};
  CLEARHEAD_UNROLL
  for (int i = 3; i >= 0; --i) {
    bytes = (bytes << 8) | (bits_of(mul_add(four[i], steps_per_unit, splat(kRounder + 128))) & 255);
  }
  return bytes;
}

inline constexpr uint32_t kToSigned = 128 * kEachByte;
inline constexpr uint32_t kToWeight = (128 - kWeightOffset) * kEachByte;
/// No scale is smaller. It keeps squares, and products of two scales, from underflowing.
inline constexpr float kLeastScale = 1e-18F;

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
