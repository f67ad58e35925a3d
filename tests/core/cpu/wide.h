// A level for tests alone: what avx512_bf16.h offers, spelled out so that any processor runs it.
#pragma once

#define CLEARHEAD_SIMD_BEGIN
#define CLEARHEAD_SIMD_END
#define CLEARHEAD_HAS_BF16

namespace clearhead::cpu::CLEARHEAD_LEVEL {

inline constexpr int kLanes = 16;
inline constexpr int kTileRows = 6;
inline constexpr int kTileVecs = 4;
inline constexpr int kWeightOffset = 128;

using Vec = float __attribute__((vector_size(64)));
using IntVec = int32_t __attribute__((vector_size(64)));
using ByteSums = IntVec;
using Lanes = uint32_t __attribute__((vector_size(64)));

// None is inlined, which keeps the build quick.
[[gnu::noinline]] inline Vec splat(float value) {
  Vec v{};
  for (int i = 0; i < kLanes; ++i) v[i] = value;
  return v;
}

[[gnu::noinline]] inline Vec mul_add(Vec a, Vec b, Vec c) { return a * b + c; }

[[gnu::noinline]] inline Vec load_fours(const float* from, std::ptrdiff_t stride) {
  Vec v{};
  for (int i = 0; i < kLanes; ++i) v[i] = from[i / 4 * stride + i % 4];
  return v;
}

[[gnu::noinline]] inline Vec look_up_bytes(Vec table, Vec indices) {
  uint8_t bytes[4 * kLanes];
  std::memcpy(bytes, &indices, sizeof bytes);
  for (uint8_t& byte : bytes) byte = reinterpret_cast<const uint8_t*>(&table)[byte];
  std::memcpy(&indices, bytes, sizeof bytes);
  return indices;
}

[[gnu::noinline]] inline ByteSums dot_bytes(Vec weights, Vec inputs, ByteSums sums) {
  uint8_t w[4 * kLanes];
  int8_t x[4 * kLanes];
  std::memcpy(w, &weights, sizeof w);
  std::memcpy(x, &inputs, sizeof x);
  for (int i = 0; i < 4 * kLanes; ++i) sums[i / 4] += w[i] * x[i];
  return sums;
}

[[gnu::noinline]] inline IntVec whole_sums(ByteSums sums) { return sums; }

[[gnu::noinline]] inline Vec dot_bf16(Vec a, Vec b, Vec sums) {
  const auto odd = [](Vec v) {
    return reinterpret_cast<Vec>(reinterpret_cast<Lanes>(v) >> 16 << 16);
  };
  const auto even = [](Vec v) { return reinterpret_cast<Vec>(reinterpret_cast<Lanes>(v) << 16); };
  return sums + odd(a) * odd(b) + even(a) * even(b);
}

[[gnu::noinline]] inline Vec to_bf16(Vec first, Vec second) {
  uint16_t halves[2 * kLanes];
  for (int i = 0; i < 2 * kLanes; ++i) {
    const uint32_t bits = reinterpret_cast<Lanes>(i < kLanes ? first : second)[i % kLanes];
    const bool is_nan = (bits & 0x7FFFFFFFU) > 0x7F800000U;
    halves[i] = (is_nan ? bits | 0x400000U : bits + 0x7FFFU + (bits >> 16 & 1)) >> 16;
  }
  Vec pairs;
  std::memcpy(&pairs, halves, sizeof pairs);
  return pairs;
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
