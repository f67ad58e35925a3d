// AVX-512 with VNNI and BF16, which multiplies and sums two bf16 in one instruction.
#pragma once

#define CLEARHEAD_HAS_BF16
#include "cpu/simd/avx512_vnni.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {

/// Multiplies each lane's two bf16 in `a` by its two in `b`, and adds both to `sums`.
inline Vec dot_bf16(Vec a, Vec b, Vec sums) {
  return _mm512_dpbf16_ps(sums, reinterpret_cast<__m512bh>(a), reinterpret_cast<__m512bh>(b));
}

/// The floats of `first` and then of `second`, in order, as bf16.
inline Vec to_bf16(Vec first, Vec second) {
  return reinterpret_cast<Vec>(_mm512_cvtne2ps_pbh(second, first));
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
