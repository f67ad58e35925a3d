// AVX-512: 32 registers of 16 floats. avx512_vnni.h and avx512_bf16.h each add to it.
#pragma once

#include <immintrin.h>

#if defined(CLEARHEAD_HAS_BF16)
#define CLEARHEAD_SIMD_BEGIN \
  CLEARHEAD_TARGET_BEGIN("avx512f,avx512dq,avx512bw,avx512vl,avx2,fma,avx512vnni,avx512bf16")
#elif defined(CLEARHEAD_HAS_VNNI)
#define CLEARHEAD_SIMD_BEGIN \
  CLEARHEAD_TARGET_BEGIN("avx512f,avx512dq,avx512bw,avx512vl,avx2,fma,avx512vnni")
#else
#define CLEARHEAD_SIMD_BEGIN CLEARHEAD_TARGET_BEGIN("avx512f,avx512dq,avx512bw,avx512vl,avx2,fma")
#endif
#define CLEARHEAD_SIMD_END CLEARHEAD_TARGET_END

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {

inline constexpr int kLanes = 16;
inline constexpr int kTileRows = 6;
inline constexpr int kTileVecs = 4;

using Vec = float __attribute__((vector_size(64)));
using IntVec = int32_t __attribute__((vector_size(64)));

inline Vec splat(float value) { return _mm512_set1_ps(value); }
inline Vec mul_add(Vec a, Vec b, Vec c) { return _mm512_fmadd_ps(a, b, c); }

inline Vec load_fours(const float* from, std::ptrdiff_t stride) {
  Vec v{};
  for (int i = 0; i < 4; ++i) {
    v = _mm512_mask_broadcast_f32x4(v, 0xFU << 4 * i, _mm_loadu_ps(from + i * stride));
  }
  return v;
}

inline Vec look_up_bytes(Vec table, Vec indices) {
  return _mm512_castsi512_ps(
      _mm512_shuffle_epi8(_mm512_castps_si512(table), _mm512_castps_si512(indices)));
}

inline constexpr int kWeightOffset = 128;

#ifndef CLEARHEAD_HAS_VNNI
using ByteSums = uint16_t __attribute__((vector_size(64)));

inline ByteSums dot_bytes(Vec weights, Vec inputs, ByteSums sums) {
  sums += reinterpret_cast<ByteSums>(
      _mm512_maddubs_epi16(_mm512_castps_si512(weights), _mm512_castps_si512(inputs)));
  asm("" : "+v"(sums));  // Or the compiler regroups the additions, and runs out of registers.
  return sums;
}

inline IntVec whole_sums(ByteSums sums) {
  return reinterpret_cast<IntVec>(
      _mm512_madd_epi16(reinterpret_cast<__m512i>(sums), _mm512_set1_epi16(1)));
}
#endif

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
