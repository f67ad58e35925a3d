// Panels of quantised weights (base/quantization.h). Their codes become bytes, and their factors
// floats, on the way into a product, so every such format shares the microkernel of int8.
#pragma once

#include <cstddef>

#include "base/quantization.h"
#include "base/tensor.h"
#include "cpu/int8.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {

inline constexpr int kCodeWords = kCodeGroup / 4;

/// A group of one row's inputs: its bytes, its scale, minus the sum that it stands for, and for
/// each of up to two runs the ByteSums lane to start from, which cancels the offset of the weights.
inline constexpr int kCodeInputScale = kCodeWords;
inline constexpr int kCodeInputSum = kCodeWords + 1;
inline constexpr int kCodeInputStarts = kCodeWords + 2;
inline constexpr int kCodeInputWords = kCodeWords + 4;

/// Levels up to this take seven bits, even with an offset that makes them positive.
inline constexpr int kSmallLevel = 63;

/// Whether a group is summed as two runs. Large levels would overflow a 16-bit sum of the whole.
inline bool sums_by_halves(const Quantization& format) {
  return format.second == Quantization::Second::scale ||
         (kNarrowSums && format.largest_level() > kSmallLevel);
}

/// What is added to each level on its way into a product.
inline int level_offset(const Quantization& format) {
  return format.largest_level() > kSmallLevel ? kWeightOffset : -format.lowest_level();
}

/// Where things lie in one panel, in words. Each superblock has rows of scales, then rows of
/// multiples, and then for each group as many rows of codes as a code has bits. A row has one word
/// for each column, so nothing ever moves between lanes.
struct CodeLayout {
  explicit CodeLayout(const Quantization& format)
      : scale_rows(format.superblocks ? 1 : format.factors() * kSuperblockGroups / 2),
        header_rows(scale_rows +
                    (format.superblocks ? format.factors() * kSuperblockGroups / 4 : 0)),
        bits(format.bits) {}

  [[nodiscard]] std::ptrdiff_t header(int group) const {
    return std::ptrdiff_t{group / kSuperblockGroups} * (header_rows + kSuperblockGroups * bits) *
           kPanel;
  }
  [[nodiscard]] std::ptrdiff_t codes(int group) const {
    return header(group) + (header_rows + group % kSuperblockGroups * bits) * kPanel;
  }
  /// Of the first so many groups.
  [[nodiscard]] std::ptrdiff_t words(int groups) const {
    return groups == 0 ? 0 : codes(groups - 1) + bits * kPanel;
  }

  int scale_rows;
  int header_rows;
  int bits;
};

/// Some bits of each word in one row of a panel.
struct Field {
  int row;
  int shift;

  /// Fields of `width` bits fill row `first`, and then the next.
  static Field nth(int index, int width, int first) {
    return {first + index * width / 32, index * width % 32};
  }
  [[nodiscard]] BitsVec read(const Word* rows) const {
    return bits_of(load(rows + row * kPanel)) >> shift;
  }
  /// The first of a row's fields clears the others.
  void write(BitsVec value, Word* rows) const {
    Word* to = rows + row * kPanel;
    store(from_bits(shift == 0 ? value : bits_of(load(to)) | value << shift), to);
  }
};

/// Each byte of a word holds one code's low four bits, and those of the code four further on. The
/// other bits follow in the same way. Codes of eight bits are held as the microkernel takes them.
constexpr Field low_bits(int word) { return {word / 2, word % 2 * 4}; }
constexpr Field high_bits(int word, int count) { return {4 + word * count / 8, word * count % 8}; }

/// Codes 4 · word to 4 · word + 3.
[[gnu::always_inline]] inline BitsVec read_codes(const Word* rows, int word, int bits) {
  if (bits == 8) return Field{word, 0}.read(rows);
  const BitsVec low = low_bits(word).read(rows) & 15 * kEachByte;
  if (bits == 4) return low;
  const auto [row, shift] = high_bits(word, bits - 4);
  const BitsVec high = bits_of(load(rows + row * kPanel));
  return low | ((shift < 4 ? high << (4 - shift) : high >> (shift - 4)) &
                ((1U << bits) - 16) * kEachByte);
}

/// The same as the microkernel takes them. `table` has the levels, with their offset.
template <int kBits, bool kTable>
[[gnu::always_inline]] inline Vec read_bytes(const Word* rows, int word, Vec table) {
  const Vec codes = from_bits(read_codes(rows, word, kBits));
  return kTable ? look_up_bytes(table, codes) : codes;
}

/// A group of each column of a panel: the words of QuantizedGroup, as [word][kPanel].
inline constexpr int kUnpackedWords = sizeof(QuantizedGroup) / sizeof(Word);
using UnpackedGroups = Word[kUnpackedWords * kPanel];

// codes.cpp
/// Groups must be packed in order.
void pack_codes(const Quantization& format, const UnpackedGroups& from, int group, Word* panel);
/// The kCodeGroup weights that one column of a group stands for.
void restore_codes(const Quantization& format, const Word* panel, int group, int col, float* to);
/// From `groups` · kCodeGroup floats.
void quantize_code_inputs(const Quantization& format, const float* from, int groups, Word* to);

// int4.cpp
/// Quantises one superblock of a panel, from [groups · kCodeGroup][kPanel] floats.
void choose_codes(const Quantization& format, const float* from, int groups, UnpackedGroups* to);

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
