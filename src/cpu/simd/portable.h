// Any processor: the compiler turns these vectors into whatever its baseline offers.
#pragma once

#define CLEARHEAD_SIMD_BEGIN
#define CLEARHEAD_SIMD_END

namespace clearhead::cpu::CLEARHEAD_LEVEL {

inline constexpr int kLanes = 4;
inline constexpr int kTileRows = 3;
inline constexpr int kTileVecs = 4;

using Vec = float __attribute__((vector_size(16)));

inline Vec splat(float value) { return Vec{value, value, value, value}; }
inline Vec mul_add(Vec a, Vec b, Vec c) { return a * b + c; }

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
