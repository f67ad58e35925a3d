// The vector type that kernels are written over. The build compiles each kernel once per level,
// naming the level's namespace in CLEARHEAD_LEVEL and its header in CLEARHEAD_LEVEL_HEADER.
//
// A level supplies Vec, splat, mul_add, the shape of its register tile, and a product of bytes
// (portable.h says what each means). Arithmetic, comparisons and ?: come from the compiler.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

// Only code between BEGIN and END uses the level's instructions. A flag such as -mavx2 would also
// reach inline functions of the standard library, which the linker shares between levels.
#define CLEARHEAD_PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define CLEARHEAD_TARGET_BEGIN(features) \
  CLEARHEAD_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define CLEARHEAD_TARGET_END CLEARHEAD_PRAGMA(clang attribute pop)
#else
#define CLEARHEAD_TARGET_BEGIN(features) \
  CLEARHEAD_PRAGMA(GCC push_options) CLEARHEAD_PRAGMA(GCC target features)
#define CLEARHEAD_TARGET_END CLEARHEAD_PRAGMA(GCC pop_options)
#endif
#define CLEARHEAD_UNROLL CLEARHEAD_PRAGMA(GCC unroll 32)

#include CLEARHEAD_LEVEL_HEADER

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {

using BitsVec = uint32_t __attribute__((vector_size(sizeof(Vec))));

/// The 32 bits of one lane in memory: an f32, two bf16 or four int8. Every dtype is loaded, stored
/// and transposed as floats, and only the multiplication looks inside.
using Word = float;

/// The columns that one register tile covers. Weights are stored in panels of this width.
inline constexpr int kPanel = kTileVecs * kLanes;

inline BitsVec bits_of(Vec v) { return reinterpret_cast<BitsVec>(v); }
inline Vec from_bits(BitsVec bits) { return reinterpret_cast<Vec>(bits); }
inline Vec to_floats(IntVec wholes) { return __builtin_convertvector(wholes, Vec); }

inline constexpr uint32_t kEachByte = 0x01010101U;

// With memcpy in place of this type, GCC moves sums through integer registers and the stack.
typedef float UnalignedVec __attribute__((vector_size(sizeof(Vec)), aligned(4), may_alias));

inline Vec load(const float* from) { return *reinterpret_cast<const UnalignedVec*>(from); }

inline void store(Vec v, float* to) { *reinterpret_cast<UnalignedVec*>(to) = v; }

/// Reads at most `count` floats; the other lanes hold `fill`.
inline Vec load(const float* from, int count, float fill = 0) {
  if (count >= kLanes) [[likely]] {
    return load(from);
  }
  float lanes[kLanes];
  store(splat(fill), lanes);
  std::memcpy(lanes, from, sizeof(float) * count);
  return load(lanes);
}

/// Writes at most `count` floats.
inline void store(Vec v, float* to, int count) {
  if (count >= kLanes) [[likely]] {
    store(v, to);
    return;
  }
  float lanes[kLanes];
  store(v, lanes);
  std::memcpy(to, lanes, sizeof(float) * count);
}

/// Writes `count` floats, and zeros up to a whole vector.
inline void copy_padded(const float* from, int count, float* to) {
  for (int i = 0; i < count; i += kLanes) store(load(from + i, count - i), to + i);
}

inline IntVec lane_index() {
  IntVec index{};
  for (int i = 0; i < kLanes; ++i) index[i] = i;
  return index;
}

/// If either is NaN, these give `b`.
inline Vec max(Vec a, Vec b) { return a > b ? a : b; }
inline Vec min(Vec a, Vec b) { return a < b ? a : b; }
inline Vec abs(Vec v) { return from_bits(bits_of(v) & 0x7FFFFFFFU); }

inline Vec sqrt(Vec v) {
  for (int i = 0; i < kLanes; ++i) v[i] = __builtin_sqrtf(v[i]);
  return v;
}

/// Adding this to a small float leaves the nearest whole number in the low bits.
inline constexpr float kRounder = 0x1.8p23F;

/// Combines all lanes, half against half.
template <typename Combine>
inline float fold_lanes(Vec v, Combine combine) {
  using Quad = float __attribute__((vector_size(16)));
  Quad quads[kLanes / 4];
  std::memcpy(quads, &v, sizeof v);
  for (int half = kLanes / 8; half > 0; half /= 2) {
    for (int i = 0; i < half; ++i) quads[i] = combine(quads[i], quads[i + half]);
  }
  return combine(combine(quads[0][0], quads[0][2]), combine(quads[0][1], quads[0][3]));
}

inline float sum_of_lanes(Vec v) {
  return fold_lanes(v, [](auto a, auto b) { return a + b; });
}

inline float max_of_lanes(Vec v) {
  return fold_lanes(v, [](auto a, auto b) { return a > b ? a : b; });
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
