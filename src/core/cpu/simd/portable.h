// Any processor: the compiler turns these vectors into whatever its baseline offers.
#pragma once

#define CLEARHEAD_SIMD_BEGIN
#define CLEARHEAD_SIMD_END

namespace clearhead::cpu::CLEARHEAD_LEVEL {

inline constexpr int kLanes = 4;
/// The sums that the microkernel keeps in registers: so many rows of so many vectors.
inline constexpr int kTileRows = 3;
inline constexpr int kTileVecs = 4;

using Vec = float __attribute__((vector_size(16)));
using IntVec = int32_t __attribute__((vector_size(16)));

inline Vec splat(float value) { return Vec{value, value, value, value}; }
inline Vec mul_add(Vec a, Vec b, Vec c) { return a * b + c; }

/// Fills a vector with runs of four floats that lie `stride` apart.
inline Vec load_fours(const float* from, std::ptrdiff_t /*stride*/) {
  return Vec{from[0], from[1], from[2], from[3]};
}

/// Replaces each byte of `indices`, which is below 16, by that byte of `table`. A wider vector
/// holds the table several times over.
inline Vec look_up_bytes(Vec table, Vec indices) {
  using Bytes = uint8_t __attribute__((vector_size(16)));
  auto bytes = reinterpret_cast<Bytes>(indices);
  for (int i = 0; i < 16; ++i) bytes[i] = reinterpret_cast<Bytes>(table)[bytes[i]];
  return reinterpret_cast<Vec>(bytes);
}

/// What is added to each int8 weight, for an instruction that wants one side unsigned.
inline constexpr int kWeightOffset = 128;
/// For each lane, one 32-bit sum, or as here two 16-bit sums that wrap around.
using ByteSums = uint16_t __attribute__((vector_size(16)));

/// Multiplies each lane's four weight bytes by its four signed input bytes, and adds them to
/// `sums`.
inline ByteSums dot_bytes(Vec weights, Vec inputs, ByteSums sums) {
  using Signed = int16_t __attribute__((vector_size(16)));
  const auto w = reinterpret_cast<ByteSums>(weights);
  const auto x = reinterpret_cast<ByteSums>(inputs);
  const auto even = reinterpret_cast<ByteSums>(reinterpret_cast<Signed>(x << 8) >> 8);
  const auto odd = reinterpret_cast<ByteSums>(reinterpret_cast<Signed>(x) >> 8);
  return sums + (w & 255) * even + (w >> 8) * odd;
}

/// Each lane's whole sum.
inline IntVec whole_sums(ByteSums sums) {
  using Unsigned = uint32_t __attribute__((vector_size(16)));
  const IntVec low = reinterpret_cast<IntVec>(reinterpret_cast<Unsigned>(sums) << 16) >> 16;
  return low + (reinterpret_cast<IntVec>(sums) >> 16);
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
