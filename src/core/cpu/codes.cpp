#include "cpu/codes.h"

#include <algorithm>
#include <array>
#include <bit>

#include "cpu/group_math.h"
#include "cpu/transpose.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {
namespace {

using Second = Quantization::Second;

constexpr int kScalesWord = offsetof(QuantizedGroup, scales) / sizeof(Word);
constexpr int kMultiplesWord = offsetof(QuantizedGroup, multiples) / sizeof(Word);

/// Where a group's factors lie in its superblock's header.
struct Factors {
  Factors(const Quantization& format, int group, int which)
      : index(group % kSuperblockGroups * format.factors() + which),
        scale(Field::nth(format.superblocks ? which : index, 16, 0)),
        multiple(Field::nth(index, 8, 1)) {}

  int index;
  Field scale;
  Field multiple;
};

void write_codes(BitsVec codes, int word, int bits, Word* rows) {
  if (bits == 8) return Field{word, 0}.write(codes ^ kToWeight, rows);
  low_bits(word).write(codes & 15 * kEachByte, rows);
  if (bits > 4) high_bits(word, bits - 4).write(codes >> 4 & 15 * kEachByte, rows);
}

/// The smallest scale at which the inputs fit in bytes, and no 16-bit sum overflows.
///
/// Such a sum takes two of every four elements of a run. It is at most the largest level times
/// their total size, to which rounding adds a half for each. int8.cpp explains the limit on pairs.
Vec smallest_input_scale(const Quantization& format, const Vec (&values)[kCodeGroup]) {
  const bool pairs_saturate = kNarrowSums && format.largest_level() > kSmallLevel;
  const int run = sums_by_halves(format) ? kCodeGroup / 2 : kCodeGroup;
  Vec largest{};
  Vec largest_total{};
  for (int first = 0; first < kCodeGroup; first += run) {
    for (int half = 0; half < 4; half += 2) {
      Vec total{};
      for (int i = first + half; i < first + run; i += 4) {
        const Vec a = values[i];
        const Vec b = values[i + 1];
        largest = max(largest, max(max(abs(a), abs(b)), pairs_saturate ? abs(a + b) : Vec{}));
        total += abs(a) + abs(b);
      }
      largest_total = max(largest_total, total) + 0 * total;  // A NaN must stay.
    }
  }
  const int room = 32767 / format.largest_level() - run / 4 - 1;
  return max(max(splat(kLeastScale), largest * (1.0F / 127)),
             largest_total * (kNarrowSums ? 1 / static_cast<float>(room) : 0));
}

}  // namespace

void pack_codes(const Quantization& format, const UnpackedGroups& from, int group, Word* panel) {
  const CodeLayout layout(format);
  for (int col = 0; col < kPanel; col += kLanes) {
    const auto word = [&](int index) { return bits_of(load(from + index * kPanel + col)); };
    Word* codes = panel + layout.codes(group) + col;
    for (int i = 0; i < kCodeWords; ++i) write_codes(word(i), i, format.bits, codes);
    Word* header = panel + layout.header(group) + col;
    for (int which = 0; which < format.factors(); ++which) {
      const Factors factors(format, group, which);
      if (!format.superblocks || group % kSuperblockGroups == 0)
        factors.scale.write(word(kScalesWord) >> 16 * which & 0xFFFFU, header);
      if (format.superblocks)
        factors.multiple.write(word(kMultiplesWord) >> 8 * which & 255, header);
    }
  }
}

void restore_codes(const Quantization& format, const Word* panel, int group, int col, float* to) {
  const CodeLayout layout(format);
  const int lane = col % kLanes;
  panel += col - lane;
  std::array<uint32_t, kCodeWords> words{};
  for (int i = 0; i < kCodeWords; ++i)
    words[i] = read_codes(panel + layout.codes(group), i, format.bits)[lane] ^
               (format.bits == 8 ? kToWeight : 0);
  QuantizedGroup unpacked{std::bit_cast<std::array<uint8_t, kCodeGroup>>(words), {}, {1, 1}};
  for (int which = 0; which < format.factors(); ++which) {
    const Factors factors(format, group, which);
    const Word* header = panel + layout.header(group);
    unpacked.scales[which] = static_cast<uint16_t>(factors.scale.read(header)[lane]);
    if (format.superblocks)
      unpacked.multiples[which] = static_cast<int8_t>(factors.multiple.read(header)[lane]);
  }
  format.dequantize(unpacked, to);
  if (!format.rotated) return;
  Vec values[kCodeGroup];
  for (int i = 0; i < kCodeGroup; ++i) values[i] = splat(to[i]);
  hadamard(values);
  for (int i = 0; i < kCodeGroup; ++i) to[i] = values[i][0] / kCodeGroup;
}

void quantize_code_inputs(const Quantization& format, const float* from, int groups, Word* to) {
  const Vec ones = from_bits(BitsVec{} + kEachByte);
  const Vec offsets = from_bits(BitsVec{} + level_offset(format) * kEachByte);
  const int runs = sums_by_halves(format) ? 2 : 1;
  for (int first = 0; first < groups; first += kLanes) {
    const int count = std::min(kLanes, groups - first);
    Vec values[kCodeGroup];
    if (count < kLanes) std::fill_n(values, kCodeGroup, Vec{});
    transpose(Tensor::dense(const_cast<float*>(from) + first * kCodeGroup, count, kCodeGroup),
              reinterpret_cast<float*>(values), kLanes);
    if (format.rotated) hadamard(values);

    Vec words[kCodeInputWords] = {};
    const Vec scale = smallest_input_scale(format, values);
    const Vec steps_per_unit = 1 / scale;
    ByteSums sum{};
    for (int run = 0, i = 0; run < runs; ++run) {
      ByteSums excess{};
      for (; i < (run + 1) * kCodeWords / runs; ++i) {
        words[i] = from_bits(to_bytes(values + 4 * i, steps_per_unit) ^ kToSigned);
        excess = dot_bytes(offsets, words[i], excess);
        sum = dot_bytes(ones, words[i], sum);
      }
      words[kCodeInputStarts + run] = reinterpret_cast<Vec>(-excess);
    }
    words[kCodeInputScale] = format.rotated ? scale * (1.0F / kCodeGroup) : scale;
    words[kCodeInputSum] = -to_floats(whole_sums(sum)) * words[kCodeInputScale];
    transpose({reinterpret_cast<float*>(words), kCodeInputWords, count, kLanes},
              to + first * kCodeInputWords, kCodeInputWords);
  }
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
