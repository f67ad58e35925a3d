#include "cpu/int8.h"

#include <algorithm>

#include "cpu/bf16.h"
#include "cpu/group_math.h"
#include "cpu/transpose.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {
namespace {

using Groups = Vec[kGroup];

/// The smallest scale at which the bytes, and every sum of their products, fit.
///
/// 16-bit sums set two more limits:
/// - A sum takes two of every four elements of a run, 8 in all. No dot product exceeds the product
///   of the two lengths, and 215 · 152 < 2¹⁵. Rounding 8 elements adds less than 1.5 to a length.
/// - x86 adds two products at once, and saturates. Weights are up to 255 with their offset, so
///   the two inputs may add up to 128 after rounding, or 127 before.
template <bool kInputs>
inline Vec smallest_scale(const Groups& values) {
  constexpr float kLongest = (kInputs ? 152 : 215) - 1.5F;
  Vec largest[2] = {};
  Vec longest{};  // Squared.
  for (int run = 0; run < kGroup; run += 4 * kRunWords) {
    CLEARHEAD_UNROLL
    for (int half = 0; half < 2; ++half) {
      Vec squares{};
      CLEARHEAD_UNROLL
      for (int word = 0; word < kRunWords; ++word) {
        const Vec a = values[run + 4 * word + 2 * half];
        const Vec b = values[run + 4 * word + 2 * half + 1];
        Vec peak = max(abs(a), abs(b));
        if (kNarrowSums && kInputs) peak = max(peak, abs(a + b));
        largest[half] = max(largest[half], peak);
        squares += mul_add(a, a, b * b);
      }
      longest = max(longest, squares);
    }
  }
  Vec scale = max(largest[0], largest[1]) * (1.0F / 127);
  if (kNarrowSums) scale = max(scale, sqrt(longest) * (1 / kLongest));
  return max(splat(kLeastScale), scale);  // A NaN has reached every element, and stays.
}

}  // namespace

void quantize_inputs(const float* from, int groups, Word* to) {
  const Vec offsets = from_bits(BitsVec{} + kWeightOffset * kEachByte);
  for (int first = 0; first < groups; first += kLanes) {
    const int count = std::min(kLanes, groups - first);
    Groups values;
    if (count < kLanes) std::fill_n(values, kGroup, Vec{});
    transpose(Tensor::dense(const_cast<float*>(from) + first * kGroup, count, kGroup),
              reinterpret_cast<float*>(values), kLanes);
    hadamard(values);

    Vec words[kInputGroupWords];
    words[kInputScale] = smallest_scale<true>(values);
    const Vec steps_per_unit = 1 / words[kInputScale];
    for (int run = 0; run < kRuns; ++run) {
      ByteSums excess{};
      for (int i = run * kRunWords; i < (run + 1) * kRunWords; ++i) {
        words[i] = from_bits(to_bytes(values + 4 * i, steps_per_unit) ^ kToSigned);
        excess = dot_bytes(offsets, words[i], excess);
      }
      words[kInputStarts + run] = reinterpret_cast<Vec>(-excess);
    }
    transpose({reinterpret_cast<float*>(words), kInputGroupWords, count, kLanes},
              to + first * kInputGroupWords, kInputGroupWords);
  }
}

void quantize_weights(const float* from, Word* to) {
  Vec scales[kTileVecs];
  for (int v = 0; v < kTileVecs; ++v) {
    Groups values;
    for (int i = 0; i < kGroup; ++i) values[i] = load(from + i * kPanel + v * kLanes);
    hadamard(values);
    // Rounded up to a bf16, so that the bytes still fit.
    const Vec least = smallest_scale<false>(values);
    const Vec scale = least > 0 ? from_bits((bits_of(least) + 0xFFFFU) & kUpperHalf) : least;
    const Vec steps_per_unit = 1 / scale;
    for (int i = 0; i < kGroupWords; ++i) {
      store(from_bits(to_bytes(values + 4 * i, steps_per_unit) ^ kToWeight),
            to + i * kPanel + v * kLanes);
    }
    scales[v] = scale * (1.0F / kGroup);
  }
  for (int v = 0; v < kTileVecs; v += 2) {
    store(pair_up(scales[v], scales[v + 1]), to + kPanelScales + v / 2 * kLanes);
  }
}

void restore_weights(const Word* from, int col, float* to) {
  const int v = col / kLanes;
  Groups values;
  for (int i = 0; i < kGroupWords; ++i) {
    BitsVec bytes = bits_of(load(from + i * kPanel + v * kLanes)) ^ kToWeight;
    for (int j = 0; j < 4; ++j, bytes >>= 8) {
      values[4 * i + j] = __builtin_convertvector(reinterpret_cast<IntVec>(bytes & 255) - 128, Vec);
    }
  }
  hadamard(values);
  const float scale = widen(load(from + kPanelScales + v / 2 * kLanes), v % 2)[col % kLanes];
  for (int i = 0; i < kGroup; ++i) to[i] = values[i][col % kLanes] * scale;
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
