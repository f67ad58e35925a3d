// A level for tests alone: AVX-512's vector width and tile shape, on any processor.
#pragma once

#define CLEARHEAD_SIMD_BEGIN
#define CLEARHEAD_SIMD_END

namespace clearhead::cpu::CLEARHEAD_LEVEL {

inline constexpr int kLanes = 16;
inline constexpr int kTileRows = 6;
inline constexpr int kTileVecs = 4;

using Vec = float __attribute__((vector_size(64)));

inline Vec splat(float value) { return value - Vec{}; }
inline Vec mul_add(Vec a, Vec b, Vec c) { return a * b + c; }

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
