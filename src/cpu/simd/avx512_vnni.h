// AVX-512 with VNNI, which multiplies and sums four bytes in one instruction.
#pragma once

#define CLEARHEAD_HAS_VNNI
#include "cpu/simd/avx512.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {

using ByteSums = int32_t __attribute__((vector_size(64)));

// With the intrinsic, GCC 12 copies each sum to another register and back.
inline ByteSums dot_bytes(Vec weights, Vec inputs, ByteSums sums) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(inputs));
  return sums;
}

inline Vec to_floats(ByteSums sums) { return __builtin_convertvector(sums, Vec); }

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
