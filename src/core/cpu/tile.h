// The one microkernel, and the loop that takes it down a panel.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "base/tensor.h"
#include "cpu/multiply.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {

/// Memory serves this many streams at once about a third faster than one.
inline constexpr int kStreams = 4;
#ifdef __wasm__
/// Clang would regroup unrolled steps by sum, and the browser would then run out of registers.
inline constexpr int kUnrolledSteps = 1;
#else
inline constexpr int kUnrolledSteps = 4;
#endif

/// Memory to prefetch while a tile is computed, `step` bytes further for each word of
/// depth.
struct Lookahead {
  uintptr_t address = 0;  // Not a pointer, as it may lie past the end of B.
  uintptr_t step = 0;

  void fetch() {
    __builtin_prefetch(
        reinterpret_cast<const void*>(address));  // NOLINT(performance-no-int-to-ptr)
    address += step;
  }
};

/// The same pointer, but the compiler no longer knows where it came from. It would otherwise work
/// out every address in a tile beforehand, and has too few registers to keep them.
template <typename T>
inline T* opaque(T* pointer) {
  asm volatile("" : "+r"(pointer));
  return pointer;
}

/// What the microkernel finds in B. The last three are codes, and differ in their factors.
enum class Operand { f32, bf16, int8, scaled, scaled_minus_minimum, scaled_by_halves };

constexpr bool is_bytes(Operand operand) { return operand >= Operand::int8; }

/// The microkernel: kRows × kVecs sums stay in registers while the depth streams by.
/// Codes of fewer than eight bits are widened on their way into the registers.
template <Operand kOperand, int kRows, int kVecs, int kBits = 8, bool kTable = false>
class Tile {
 public:
  /// A tile that is wider than a panel takes panels that lie `apart`.
  [[gnu::noinline]] static void compute(const Product& p, int row, int col, Lookahead ahead,
                                        int apart = 1) {
    Tile tile(p, row, col, ahead, apart);
    if constexpr (kOperand == Operand::int8) {
      tile.sum_in_groups(p.depth, p.accumulate);
    } else if constexpr (is_bytes(kOperand)) {
      tile.sum_in_code_groups(p.depth, p.accumulate);
    } else {
      tile.sum_in_one_chain(p.depth, p.accumulate);
    }
  }

 private:
  using Sum = std::conditional_t<is_bytes(kOperand), ByteSums, Vec>;
  /// Without an instruction for bf16, a word of weights is widened into two parts.
  static constexpr int kParts = kOperand == Operand::bf16 && !kBf16Inputs ? 2 : 1;

  Tile(const Product& p, int row, int col, Lookahead ahead, int apart)
      : b_(p.b + col / kPanel * p.panel_stride),
        c_(p.c + row * p.c_stride + col),
        panel_stride_(apart * p.panel_stride),
        c_panel_stride_(apart * kPanel),
        c_stride_(p.c_stride),
        ahead_(ahead),
        factors_(p.factors),
        table_(kTable ? load(p.table) : Vec{}) {
    CLEARHEAD_UNROLL
    for (int r = 0; r < kRows; ++r) a_[r] = p.a + (row + r) * p.a_stride;
  }

  static Sum dot(Vec weights, Vec inputs, Sum sum) {
    if constexpr (is_bytes(kOperand)) {
      return dot_bytes(weights, inputs, sum);
#ifdef CLEARHEAD_HAS_BF16
    } else if constexpr (kOperand == Operand::bf16) {
      return dot_bf16(weights, inputs, sum);
#endif
    } else {
      return mul_add(weights, inputs, sum);
    }
  }

  /// One word of depth: each row's input at `k` times each column's next weight.
  [[gnu::always_inline]] void step(std::ptrdiff_t k, Sum (&sums)[kRows * kVecs]) {
    CLEARHEAD_UNROLL
    for (int part = 0; part < kParts; ++part) {
      Vec weights[kVecs];
      CLEARHEAD_UNROLL
      for (int v = 0; v < kVecs; ++v) {
        weights[v] = load(panel_of(v) + v % kTileVecs * kLanes);
        if (kParts == 2) weights[v] = widen(weights[v], part);
      }
      CLEARHEAD_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const Vec inputs = splat(a_[r][k + part]);
        CLEARHEAD_UNROLL
        for (int v = 0; v < kVecs; ++v) {
          sums[r * kVecs + v] = dot(weights[v], inputs, sums[r * kVecs + v]);
        }
      }
    }
    b_ += kPanel;
    ahead_.fetch();
  }

  [[gnu::always_inline]] void sum_in_one_chain(int depth, bool accumulate) {
    Vec sums[kRows * kVecs];
    start(accumulate, sums);
    const std::ptrdiff_t words = kOperand == Operand::bf16 && kBf16Inputs ? depth / 2 : depth;
#pragma GCC unroll kUnrolledSteps
    for (std::ptrdiff_t k = 0; k < words; k += kParts) step(k, sums);
    finish(sums);
  }

  /// The same for words `k` and `k + 1` of a group of narrow codes, which share their bytes.
  [[gnu::always_inline]] void step_in_codes(int k, ByteSums (&sums)[kRows * kVecs]) const {
    asm volatile("" ::: "memory");  // Or the compiler keeps every word that it has read.
    Vec inputs[2 * kRows];
    CLEARHEAD_UNROLL
    for (int i = 0; i < 2 * kRows; ++i) inputs[i] = splat(a_[i / 2][k + i % 2]);
    CLEARHEAD_UNROLL
    for (int i = 0; i < 2 * kVecs; ++i) {
      const int v = i / 2;
      const Vec weights =
          read_bytes<kBits, kTable>(panel_of(v) + v % kTileVecs * kLanes, k + i % 2, table_);
      CLEARHEAD_UNROLL
      for (int r = 0; r < kRows; ++r)
        sums[r * kVecs + v] = dot_bytes(weights, inputs[2 * r + i % 2], sums[r * kVecs + v]);
    }
  }

  /// `start` is where the inputs hold what the sums start from.
  template <int kWords>
  [[gnu::always_inline]] void sum_run(int run, int start, ByteSums (&sums)[kRows * kVecs]) {
    CLEARHEAD_UNROLL
    for (int i = 0; i < kRows * kVecs; ++i) {
      sums[i] = reinterpret_cast<ByteSums>(splat(a_[i / kVecs][start + run]));
    }
    if constexpr (kBits < 8) {
      CLEARHEAD_UNROLL
      for (int k = 0; k < kWords; k += 2) step_in_codes(run * kWords + k, sums);
    } else {
#pragma GCC unroll kUnrolledSteps
      for (int k = 0; k < kWords; ++k) step(run * kWords + k, sums);
    }
  }

  /// Integers accumulate within a group. Times the two scales, they then join the totals.
  [[gnu::always_inline]] void sum_in_groups(int depth, bool accumulate) {
    static_assert(kRuns <= 2);
    struct {
      Vec totals[kRows * kVecs];
      IntVec first_run[kRows * kVecs];
    } storage;
    auto* memory = opaque(&storage);  // The registers are for one run's sums.
    start(accumulate, memory->totals);
    for (int groups = depth / kGroup; groups > 0; --groups, memory = opaque(memory)) {
      ByteSums sums[kRows * kVecs];
      sum_run<kRunWords>(0, kInputStarts, sums);
      if constexpr (kRuns == 2) {
        CLEARHEAD_UNROLL
        for (int i = 0; i < kRows * kVecs; ++i) memory->first_run[i] = whole_sums(sums[i]);
        memory = opaque(memory);
        sum_run<kRunWords>(1, kInputStarts, sums);
      }

      Vec scales[kVecs];
      CLEARHEAD_UNROLL
      for (int v = 0; v < kVecs; ++v) {
        scales[v] = widen(load(panel_of(v) + v % kTileVecs / 2 * kLanes), v % 2);
      }
      CLEARHEAD_UNROLL
      for (int i = 0; i < kRows * kVecs; ++i) {
        const IntVec whole = whole_sums(sums[i]) + (kRuns == 2 ? memory->first_run[i] : IntVec{});
        memory->totals[i] = mul_add(to_floats(whole) * scales[i % kVecs],
                                    splat(a_[i / kVecs][kInputScale]), memory->totals[i]);
      }
      CLEARHEAD_UNROLL
      for (const Word*& row : a_) row = opaque(row + kInputGroupWords);
      b_ += kPanelGroupWords - kPanelScales;
      ahead_.fetch();
    }
    finish(memory->totals);
  }

  /// The same for codes, where each run has a scale of its own.
  [[gnu::always_inline]] void sum_in_code_groups(int depth, bool accumulate) {
    constexpr int kWords = kOperand == Operand::scaled_by_halves ? kCodeWords / 2 : kCodeWords;
    Vec storage[kRows * kVecs];
    Vec* totals = opaque(storage);
    start(accumulate, totals);
    for (int groups = depth / kCodeGroup; groups > 0; --groups) {
      CLEARHEAD_UNROLL
      for (int run = 0; run < kCodeWords / kWords; ++run, totals = opaque(totals)) {
        ByteSums sums[kRows * kVecs];
        sum_run<kWords>(run, kCodeInputStarts, sums);
        CLEARHEAD_UNROLL
        for (int i = 0; i < kRows * kVecs; ++i) {
          const Word* row = a_[i / kVecs];
          const float* factor = factors_ + run * kVecs * kLanes + i % kVecs * kLanes;
          Vec total = mul_add(to_floats(whole_sums(sums[i])) * load(factor),
                              splat(row[kCodeInputScale]), totals[i]);
          if constexpr (kOperand == Operand::scaled_minus_minimum)
            total = mul_add(load(factor + kVecs * kLanes), splat(row[kCodeInputSum]), total);
          totals[i] = total;
        }
      }
      CLEARHEAD_UNROLL
      for (const Word*& row : a_) row = opaque(row + kCodeInputWords);
      factors_ += 2 * kVecs * kLanes;
      if constexpr (kBits < 8) b_ += kBits * kPanel;
    }
    finish(totals);
  }

  [[gnu::always_inline]] void start(bool accumulate, Vec* sums) const {
    CLEARHEAD_UNROLL
    for (int i = 0; i < kRows * kVecs; ++i) sums[i] = Vec{};
    if (!accumulate) return;
    const float* row = opaque(c_);
    CLEARHEAD_UNROLL
    for (int r = 0; r < kRows; ++r, row += c_stride_) {
      CLEARHEAD_UNROLL
      for (int v = 0; v < kVecs; ++v) sums[r * kVecs + v] = load(row + column_of(v));
    }
  }

  [[gnu::always_inline]] void finish(const Vec* sums) const {
    float* row = opaque(c_);
    CLEARHEAD_UNROLL
    for (int r = 0; r < kRows; ++r, row += c_stride_) {
      CLEARHEAD_UNROLL
      for (int v = 0; v < kVecs; ++v) store(sums[r * kVecs + v], row + column_of(v));
    }
  }

  [[nodiscard]] std::ptrdiff_t column_of(int v) const {
    return v / kTileVecs * c_panel_stride_ + v % kTileVecs * kLanes;
  }
  [[nodiscard]] const Word* panel_of(int v) const { return b_ + v / kTileVecs * panel_stride_; }

  const Word* a_[kRows];
  const Word* b_;
  float* c_;
  std::ptrdiff_t panel_stride_;
  std::ptrdiff_t c_panel_stride_;
  std::ptrdiff_t c_stride_;
  Lookahead ahead_;
  const float* factors_;
  Vec table_;
};

/// Picks the tile that is compiled for exactly `rows` × `vecs`.
template <Operand kOperand, int kRows = kTileRows, int kVecs = kTileVecs>
inline void compute_fitting_tile(const Product& p, int row, int col, int rows, int vecs,
                                 Lookahead ahead) {
  if constexpr (kRows > 1) {
    if (rows < kRows) {
      return compute_fitting_tile<kOperand, kRows - 1, kVecs>(p, row, col, rows, vecs, ahead);
    }
  }
  if constexpr (kVecs > 1 && !is_bytes(kOperand)) {
    if (vecs < kVecs) {
      return compute_fitting_tile<kOperand, kRows, kVecs - 1>(p, row, col, rows, vecs, ahead);
    }
  }
  Tile<kOperand, kRows, kVecs>::compute(p, row, col, ahead);
}

/// The panel that starts at `col`, for every row. Meanwhile each tile fetches its share of the
/// `words` from `next` on.
template <Operand kOperand>
void multiply_panel(const Product& p, int col, uintptr_t next, std::ptrdiff_t words) {
  const int tiles = ceil_div(p.rows, kTileRows);
  // With few rows the product is memory-bound, and two equal tiles keep the reads steady.
  const int rows = tiles == 2 ? ceil_div(p.rows, 2) : kTileRows;
  const uintptr_t share = sizeof(Word) * words / tiles;
  const uintptr_t steps =
      kOperand > Operand::int8 ? p.depth / 4 : panel_words(p.dtype, p.depth) / kPanel;
  Lookahead ahead{next, ceil_div(share, steps)};
  for (int row = 0; row < p.rows; row += rows, ahead.address += share) {
    compute_fitting_tile<kOperand>(p, row, col, std::min(rows, p.rows - row),
                                   ceil_div(p.cols - col, kLanes), ahead);
  }
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
