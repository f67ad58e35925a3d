// 64-bit Arm with the dot-product instructions: 32 registers of 4 floats.
#pragma once

#include <arm_neon.h>

#ifdef __clang__
#define CLEARHEAD_SIMD_BEGIN CLEARHEAD_TARGET_BEGIN("dotprod")
#else
#define CLEARHEAD_SIMD_BEGIN CLEARHEAD_TARGET_BEGIN("arch=armv8.2-a+dotprod")
#endif
#define CLEARHEAD_SIMD_END CLEARHEAD_TARGET_END

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {

inline constexpr int kLanes = 4;
inline constexpr int kTileRows = 6;
inline constexpr int kTileVecs = 4;

using Vec = float __attribute__((vector_size(16)));
using IntVec = int32_t __attribute__((vector_size(16)));

inline Vec splat(float value) { return vdupq_n_f32(value); }
inline Vec mul_add(Vec a, Vec b, Vec c) { return vfmaq_f32(c, a, b); }
inline Vec load_fours(const float* from, std::ptrdiff_t /*stride*/) { return vld1q_f32(from); }

inline Vec look_up_bytes(Vec table, Vec indices) {
  return vreinterpretq_f32_u8(
      vqtbl1q_u8(vreinterpretq_u8_f32(table), vreinterpretq_u8_f32(indices)));
}

inline constexpr int kWeightOffset = 0;
using ByteSums = IntVec;

// Before Clang 16, the intrinsic exists only if the whole file is built for it.
inline ByteSums dot_bytes(Vec weights, Vec inputs, ByteSums sums) {
  asm("sdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(weights), "w"(inputs));
  return sums;
}

inline IntVec whole_sums(ByteSums sums) { return sums; }

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
