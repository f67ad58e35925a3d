// bf16 is the upper half of an f32. A word holds two that are neighbours along a product's depth.
#pragma once

#include "cpu/simd/simd.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {

inline constexpr uint32_t kUpperHalf = 0xFFFF0000U;

/// To the nearest, with ties to even. Only the upper half of the result counts.
inline BitsVec round_to_bf16(Vec v) {
  const BitsVec bits = bits_of(v);
  const BitsVec rounded = bits + 0x7FFFU + ((bits >> 16) & 1);
  return abs(v) >= 0 ? rounded : bits | 0x400000U;  // Rounding could turn a NaN into a number.
}

inline Vec pair_up(Vec even, Vec odd) {
  return from_bits((round_to_bf16(even) >> 16) | (round_to_bf16(odd) & kUpperHalf));
}

/// Each lane's even (0) or odd (1) bf16, as an f32.
inline Vec widen(Vec pairs, int which) {
  return from_bits(which == 0 ? bits_of(pairs) << 16 : bits_of(pairs) & kUpperHalf);
}

#ifdef CLEARHEAD_HAS_BF16
/// Whether a product takes both sides as bf16. Otherwise it widens the weights, and the inputs stay
/// as they are.
inline constexpr bool kBf16Inputs = true;
#else
inline constexpr bool kBf16Inputs = false;

inline Vec to_bf16(Vec first, Vec second) {
  using Wholes = uint32_t __attribute__((vector_size(2 * sizeof(Vec))));
  using Halves = uint16_t __attribute__((vector_size(sizeof(Vec))));
  const BitsVec rounded[2] = {round_to_bf16(first) >> 16, round_to_bf16(second) >> 16};
  Wholes both;
  std::memcpy(&both, rounded, sizeof both);
  return reinterpret_cast<Vec>(__builtin_convertvector(both, Halves));
}
#endif

/// Writes (count + 1) / 2 words, and zeros up to a whole vector.
inline void row_to_bf16(const float* from, int count, Word* to) {
  for (int i = 0; i < count; i += 2 * kLanes) {
    const int left = count - i;
    const Vec second = left > kLanes ? load(from + i + kLanes, left - kLanes) : Vec{};
    store(to_bf16(load(from + i, left), second), to + i / 2);
  }
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
