// AVX-512 with VNNI, which multiplies and sums four bytes in one instruction.
#pragma once

#define CLEARHEAD_HAS_VNNI
#include "cpu/simd/avx512.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {

using ByteSums = IntVec;

// With the intrinsic, GCC 12 copies each sum to another register and back.
inline ByteSums dot_bytes(Vec weights, Vec inputs, ByteSums sums) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(inputs));
  return sums;
}

inline IntVec whole_sums(ByteSums sums) { return sums; }

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
