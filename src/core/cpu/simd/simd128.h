// WebAssembly's vectors of 4 floats. The browser maps them onto 16 registers or more.
#pragma once

#include <wasm_simd128.h>

// A module is valid as a whole or not at all, so the build's flags choose the instructions.
#define CLEARHEAD_SIMD_BEGIN
#define CLEARHEAD_SIMD_END

namespace clearhead::cpu::CLEARHEAD_LEVEL {

inline constexpr int kLanes = 4;
#ifdef __wasm_relaxed_simd__
inline constexpr int kTileRows = 6;
#else
inline constexpr int kTileRows = 5;  // Each product takes a register until it is added.
#endif
inline constexpr int kTileVecs = 2;

using Vec = float __attribute__((vector_size(16)));
using IntVec = int32_t __attribute__((vector_size(16)));

inline Vec splat(float value) { return wasm_f32x4_splat(value); }

inline Vec mul_add(Vec a, Vec b, Vec c) {
#ifdef __wasm_relaxed_simd__
  return wasm_f32x4_relaxed_madd(a, b, c);  // Fused wherever the processor can.
#else
  return a * b + c;
#endif
}

inline Vec load_fours(const float* from, std::ptrdiff_t /*stride*/) { return wasm_v128_load(from); }

inline Vec look_up_bytes(Vec table, Vec indices) {
  return reinterpret_cast<Vec>(
      wasm_i8x16_swizzle(reinterpret_cast<v128_t>(table), reinterpret_cast<v128_t>(indices)));
}

inline constexpr int kWeightOffset = 0;
using ByteSums = IntVec;

// Relaxed SIMD's product of bytes takes only 7 bits of one side, so both are widened to 16.
inline ByteSums dot_bytes(Vec weights, Vec inputs, ByteSums sums) {
  const auto odd = [](v128_t bytes) { return wasm_i16x8_shr(bytes, 8); };
  const auto even = [&](v128_t bytes) { return odd(wasm_i16x8_shl(bytes, 8)); };
  const auto w = reinterpret_cast<v128_t>(weights);
  const auto x = reinterpret_cast<v128_t>(inputs);
  return sums + wasm_i32x4_dot_i16x8(even(w), even(x)) + wasm_i32x4_dot_i16x8(odd(w), odd(x));
}

inline IntVec whole_sums(ByteSums sums) { return sums; }

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
