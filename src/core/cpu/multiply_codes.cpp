// Products with quantised weights, a superblock of each panel at a time.
#include <algorithm>
#include <array>

#include "cpu/tile.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {
namespace {

/// The finite f16 in each lane's low half. Arithmetic on subnormal floats is slow, so there is
/// none.
inline Vec widen_f16(BitsVec halves) {
  const Vec normal = from_bits((halves << 13 & 0x0FFFE000U) + (112U << 23U));
  const Vec magnitude = min(normal, normal + normal - 0x1p-14F);
  return from_bits(bits_of(magnitude) | (halves << 16 & 0x80000000U));
}

/// One vector of columns, as [group][2] rows that lie `stride` apart. A lone factor fills both rows
/// if it has to serve both halves of its group.
template <int kFactors, bool kTwice>
[[gnu::always_inline]] inline void widen_factors(bool superblocks, const Word* header, float* to,
                                                 int stride) {
  const auto write = [&](int index, Vec factor) {
    store(factor, to + index * (2 / kFactors) * stride);
    if (kTwice) store(factor, to + (2 * index + 1) * stride);
  };
  if (!superblocks) {
    CLEARHEAD_UNROLL
    for (int i = 0; i < kFactors * kSuperblockGroups; ++i)
      write(i, widen_f16(Field::nth(i, 16, 0).read(header)));
    return;
  }
  Vec shared[kFactors];
  for (int i = 0; i < kFactors; ++i) shared[i] = widen_f16(Field::nth(i, 16, 0).read(header));
  CLEARHEAD_UNROLL
  for (int i = 0; i < kFactors * kSuperblockGroups; ++i) {
    const Field multiple = Field::nth(i, 8, 1);
    const BitsVec at_top = bits_of(load(header + multiple.row * kPanel)) << (24 - multiple.shift);
    write(i, shared[i % kFactors] * to_floats(reinterpret_cast<IntVec>(at_top) >> 24));
  }
}

template <Operand kOperand, int kBits, bool kTable>
class CodeProduct {
 public:
  explicit CodeProduct(const Product& p)
      : p_(p),
        layout_(*p.quantization),
        first_(p.first_depth / kCodeGroup),
        end_(first_ + p.depth / kCodeGroup) {
    for (size_t i = 0; i < table_.size() && kTable; ++i)
      table_[i] =
          static_cast<uint8_t>((*p.quantization->table)[i % 16] + level_offset(*p.quantization));
  }

  void run() {
    int col = 0;
    if (p_.rows == 1) col = multiply_wide<1, std::min(kStreams, kTileRows)>();
    if (p_.rows == 2) col = multiply_wide<2, std::max(kTileRows / 3, 1)>();
    for (; col < p_.cols; col += kPanel) multiply_widened(col);
  }

 private:
  /// So many groups are widened at once, and stay in the first-level cache.
  static constexpr int kChunk = 4 * kSuperblockGroups;
  static constexpr int kFactors = kOperand == Operand::scaled_minus_minimum ||
                                          (kOperand == Operand::scaled_by_halves && kBits == 6)
                                      ? 2
                                      : 1;

  [[nodiscard]] const Word* panel(int col) const { return p_.b + col / kPanel * p_.panel_stride; }

  [[gnu::noinline]] void read_factors(const Word* header, float* to, int stride) const {
    CLEARHEAD_UNROLL
    for (int col = 0; col < kPanel; col += kLanes) {
      widen_factors<kFactors, kOperand == Operand::scaled_by_halves && kFactors == 1>(
          p_.quantization->superblocks, header + col, to + col, stride);
    }
  }

  /// The part of the product for those of the groups [start, start + count) that it has.
  [[nodiscard]] Product part(int start, int count, int columns) const {
    const int group = std::max(start, first_);
    Product own = p_;
    own.a += (group - first_) * kCodeInputWords;
    own.depth = (std::min(start + count, end_) - group) * kCodeGroup;
    own.accumulate = p_.accumulate || group > first_;
    own.first_depth = group * kCodeGroup;
    own.factors = factors_ + (group - start) * 2 * columns;
    own.table = reinterpret_cast<const Word*>(table_.data());
    return own;
  }

  /// As multiply.cpp's: few rows meet several panels at once, and their codes as they are.
  /// Prefetching them by hand, at any distance, cost a sixth of the speed on Zen 3.
  template <int kRows, int kPanels>
  int multiply_wide() {
    const int run = ceil_div(p_.cols, kPanel) / kPanels;
    for (int col = 0; col < run * kPanel; col += kPanel) {
      for (int start = first_ - first_ % kSuperblockGroups; start < end_;
           start += kSuperblockGroups) {
        for (int i = 0; i < kPanels; ++i)
          read_factors(panel(col + i * run * kPanel) + layout_.header(start), factors_ + i * kPanel,
                       kPanels * kPanel);
        Product own = part(start, kSuperblockGroups, kPanels * kPanel);
        own.b += layout_.codes(own.first_depth / kCodeGroup);
        Tile<kOperand, kRows, kPanels * kTileVecs, kBits, kTable>::compute(
            own, 0, col, {reinterpret_cast<uintptr_t>(p_.a)}, run);
      }
    }
    return run * kPanels * kPanel;
  }

  /// For more rows, it pays to widen the codes to bytes once.
  void multiply_widened(int col) {
    alignas(64) Word bytes[kChunk * kCodeWords * kPanel];
    const Vec table = load(reinterpret_cast<const Word*>(table_.data()));
    for (int start = first_ - first_ % kSuperblockGroups; start < end_; start += kChunk) {
      const int stop = std::min(start + kChunk, end_);
      Word* to = bytes;
      for (int group = start; group < stop; ++group, to += kCodeWords * kPanel) {
        if (group % kSuperblockGroups == 0)
          read_factors(panel(col) + layout_.header(group), factors_ + (group - start) * 2 * kPanel,
                       kPanel);
        const Word* from = panel(col) + layout_.codes(group);
        CLEARHEAD_UNROLL
        for (int lane = 0; lane < kPanel; lane += kLanes) {
          Vec words[kCodeWords];
          CLEARHEAD_UNROLL
          for (int i = 0; i < kCodeWords; ++i)
            words[i] = read_bytes<kBits, kTable>(from + lane, i, table);
          CLEARHEAD_UNROLL
          for (int i = 0; i < kCodeWords; ++i) store(words[i], to + i * kPanel + lane);
        }
      }
      Product own = part(start, kChunk, kPanel);
      own.b = bytes + (own.first_depth / kCodeGroup - start) * kCodeWords * kPanel;
      own.panel_stride = 0;
      const std::ptrdiff_t next =
          stop < end_ ? layout_.header(stop) : p_.panel_stride + layout_.header(first_);
      multiply_panel<kOperand>(own, col,
                               reinterpret_cast<uintptr_t>(panel(col)) + sizeof(Word) * next,
                               layout_.words(stop - start));
    }
  }

  const Product& p_;
  CodeLayout layout_;
  int first_;  // These two count groups.
  int end_;
  std::array<uint8_t, sizeof(Vec)> table_{};
  alignas(64) float factors_[kChunk * 2 * kPanel];
  static_assert(kStreams * kSuperblockGroups <= kChunk);
};

/// Each width has a plain kind of factor, and at most one other.
template <int kBits, bool kTable, Operand kOther>
void multiply_either(const Product& p) {
  const bool is_plain = p.quantization->factors() == 1 && !sums_by_halves(*p.quantization);
  is_plain ? CodeProduct<Operand::scaled, kBits, kTable>(p).run()
           : CodeProduct<kOther, kBits, kTable>(p).run();
}

}  // namespace

void multiply_codes(const Product& p) {
  constexpr Operand kWide = kNarrowSums ? Operand::scaled_by_halves : Operand::scaled;
  if (p.quantization->table != nullptr) return multiply_either<4, true, kWide>(p);
  switch (p.quantization->bits) {
    case 4: return multiply_either<4, false, Operand::scaled_minus_minimum>(p);
    case 5: return multiply_either<5, false, Operand::scaled_minus_minimum>(p);
    case 6: return multiply_either<6, false, Operand::scaled_by_halves>(p);
    default: return CodeProduct<kWide, 8, false>(p).run();
  }
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
