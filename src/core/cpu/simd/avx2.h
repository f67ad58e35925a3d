// AVX2 with FMA: 16 registers of 8 floats.
#pragma once

#include <immintrin.h>

#define CLEARHEAD_SIMD_BEGIN CLEARHEAD_TARGET_BEGIN("avx2,fma")
#define CLEARHEAD_SIMD_END CLEARHEAD_TARGET_END

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {

inline constexpr int kLanes = 8;
inline constexpr int kTileRows = 6;
inline constexpr int kTileVecs = 2;

using Vec = float __attribute__((vector_size(32)));
using IntVec = int32_t __attribute__((vector_size(32)));

inline Vec splat(float value) { return _mm256_set1_ps(value); }
inline Vec mul_add(Vec a, Vec b, Vec c) { return _mm256_fmadd_ps(a, b, c); }

inline Vec load_fours(const float* from, std::ptrdiff_t stride) {
  return _mm256_loadu2_m128(from + stride, from);
}

inline Vec look_up_bytes(Vec table, Vec indices) {
  return _mm256_castsi256_ps(
      _mm256_shuffle_epi8(_mm256_castps_si256(table), _mm256_castps_si256(indices)));
}

inline constexpr int kWeightOffset = 128;
using ByteSums = uint16_t __attribute__((vector_size(32)));

inline ByteSums dot_bytes(Vec weights, Vec inputs, ByteSums sums) {
  sums += reinterpret_cast<ByteSums>(
      _mm256_maddubs_epi16(_mm256_castps_si256(weights), _mm256_castps_si256(inputs)));
  asm("" : "+x"(sums));  // Or the compiler regroups the additions, and runs out of registers.
  return sums;
}

inline IntVec whole_sums(ByteSums sums) {
  return reinterpret_cast<IntVec>(
      _mm256_madd_epi16(reinterpret_cast<__m256i>(sums), _mm256_set1_epi16(1)));
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
