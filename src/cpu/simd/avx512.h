// AVX-512: 32 registers of 16 floats.
#pragma once

#include <immintrin.h>

#define CLEARHEAD_SIMD_BEGIN CLEARHEAD_TARGET_BEGIN("avx512f,avx512dq,avx512bw,avx512vl,avx2,fma")
#define CLEARHEAD_SIMD_END CLEARHEAD_TARGET_END

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {

inline constexpr int kLanes = 16;
inline constexpr int kTileRows = 6;
inline constexpr int kTileVecs = 4;

using Vec = float __attribute__((vector_size(64)));

inline Vec splat(float value) { return _mm512_set1_ps(value); }
inline Vec mul_add(Vec a, Vec b, Vec c) { return _mm512_fmadd_ps(a, b, c); }

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
