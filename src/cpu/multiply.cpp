#include "cpu/multiply.h"

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "base/tensor.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {
namespace {

/// Memory to pull into the cache while a tile is computed, `step` bytes further for each word of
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

/// The microkernel: kRows × kVecs sums stay in registers while the depth streams by.
template <Dtype kDtype, int kRows, int kVecs>
class Tile {
 public:
  [[gnu::noinline]] static void compute(const Product& p, int row, int col, Lookahead ahead) {
    Tile tile(p, row, col, ahead);
    if constexpr (kDtype == Dtype::int8) {
      tile.sum_in_groups(p.depth, p.accumulate);
    } else {
      tile.sum_in_one_chain(p.depth, p.accumulate);
    }
  }

 private:
  using Sum = std::conditional_t<kDtype == Dtype::int8, ByteSums, Vec>;
  /// Without an instruction for bf16, a word of weights is widened into two parts.
  static constexpr int kParts = kDtype == Dtype::bf16 && !kBf16Inputs ? 2 : 1;

  Tile(const Product& p, int row, int col, Lookahead ahead)
      : a_(p.a + row * p.a_stride),
        b_(p.b + col / kPanel * p.panel_stride),
        c_(p.c + row * p.c_stride + col),
        a_stride_(p.a_stride),
        panel_stride_(p.panel_stride),
        c_stride_(p.c_stride),
        ahead_(ahead) {}

  static Sum dot(Vec weights, Vec inputs, Sum sum) {
    if constexpr (kDtype == Dtype::int8) {
      return dot_bytes(weights, inputs, sum);
#ifdef CLEARHEAD_HAS_BF16
    } else if constexpr (kDtype == Dtype::bf16) {
      return dot_bf16(weights, inputs, sum);
#endif
    } else {
      return mul_add(weights, inputs, sum);
    }
  }

  /// One word of depth: each row's input times each column's weight.
  [[gnu::always_inline]] void step(Sum (&sums)[kRows * kVecs]) {
    ahead_.fetch();
    CLEARHEAD_UNROLL
    for (int part = 0; part < kParts; ++part, ++a_) {
      Vec weights[kVecs];
      CLEARHEAD_UNROLL
      for (int v = 0; v < kVecs; ++v) {
        weights[v] = load(panel_of(v) + v % kTileVecs * kLanes);
        if (kParts == 2) weights[v] = widen(weights[v], part);
      }
      CLEARHEAD_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const Vec inputs = splat(a_[r * a_stride_]);
        CLEARHEAD_UNROLL
        for (int v = 0; v < kVecs; ++v) {
          sums[r * kVecs + v] = dot(weights[v], inputs, sums[r * kVecs + v]);
        }
      }
      // Keeps the compiler from loading ahead, for which there are no registers.
      if (kParts == 2 && kRows > 2) asm volatile("" : "+r"(b_));
    }
    b_ += kPanel;
  }

  [[gnu::always_inline]] void sum_in_one_chain(int depth, bool accumulate) {
    Vec sums[kRows * kVecs];
    CLEARHEAD_UNROLL
    for (int i = 0; i < kRows * kVecs; ++i) sums[i] = accumulate ? load(result(i)) : Vec{};
#pragma GCC unroll 4
    for (const Word* end = a_ + input_words(kDtype, depth); a_ != end;) step(sums);
    CLEARHEAD_UNROLL
    for (int i = 0; i < kRows * kVecs; ++i) store(sums[i], result(i));
  }

  /// Whole numbers add up within a group. Times the two scales, they then join the sums in C.
  [[gnu::always_inline]] void sum_in_groups(int depth, bool accumulate) {
    CLEARHEAD_UNROLL
    for (int i = 0; i < kRows * kVecs; ++i) {
      if (!accumulate) store(Vec{}, result(i));
    }
    for (const Word* end = a_ + input_words(kDtype, depth); a_ != end;) {
      ByteSums sums[kRows * kVecs];
      CLEARHEAD_UNROLL
      for (int i = 0; i < kRows * kVecs; ++i) {
        sums[i] = reinterpret_cast<ByteSums>(splat(a_[i / kVecs * a_stride_ + kInputStart]));
      }
#pragma GCC unroll 8
      for (int i = 0; i < kGroupWords; ++i) step(sums);

      ahead_.fetch();
      CLEARHEAD_UNROLL
      for (int v = 0; v < kVecs; ++v) {
        const Vec scales = widen(load(panel_of(v) + v % kTileVecs / 2 * kLanes), v % 2);
        CLEARHEAD_UNROLL
        for (int r = 0; r < kRows; ++r) {
          float* to = result(r * kVecs + v);
          store(
              mul_add(to_floats(sums[r * kVecs + v]) * scales, splat(a_[r * a_stride_]), load(to)),
              to);
        }
      }
      a_ += kInputGroupWords - kGroupWords;
      b_ += kPanelGroupWords - kPanelScales;
    }
  }

  [[nodiscard]] const Word* panel_of(int v) const { return b_ + v / kTileVecs * panel_stride_; }
  [[nodiscard]] float* result(int i) const {
    return c_ + i / kVecs * c_stride_ + i % kVecs * kLanes;
  }

  const Word* a_;
  const Word* b_;
  float* c_;
  std::ptrdiff_t a_stride_;
  std::ptrdiff_t panel_stride_;
  std::ptrdiff_t c_stride_;
  Lookahead ahead_;
};

/// Picks the tile that is compiled for exactly `rows` × `vecs`.
template <Dtype kDtype, int kRows = kTileRows, int kVecs = kTileVecs>
inline void compute_fitting_tile(const Product& p, int row, int col, int rows, int vecs,
                                 Lookahead ahead) {
  if constexpr (kRows > 1) {
    if (rows < kRows) {
      return compute_fitting_tile<kDtype, kRows - 1, kVecs>(p, row, col, rows, vecs, ahead);
    }
  }
  if constexpr (kVecs > 1 && kDtype != Dtype::int8) {
    if (vecs < kVecs) {
      return compute_fitting_tile<kDtype, kRows, kVecs - 1>(p, row, col, rows, vecs, ahead);
    }
  }
  Tile<kDtype, kRows, kVecs>::compute(p, row, col, ahead);
}

/// With few rows there are registers to spare for several panels at once. Memory serves several
/// streams faster than one, and more sums hide the multiplier's latency. The processor's own
/// prefetcher follows them best. Returns the columns done.
template <Dtype kDtype, int kRows, int kPanels>
int multiply_wide(const Product& p) {
  int col = 0;
  for (; col + kPanels * kPanel <= p.cols; col += kPanels * kPanel) {
    Tile<kDtype, kRows, kPanels * kTileVecs>::compute(p, 0, col,
                                                      {reinterpret_cast<uintptr_t>(p.a)});
  }
  return col;
}

template <Dtype kDtype>
void multiply_as(const Product& p) {
  constexpr int kSpare = kTileRows / 3;
  int col = 0;
  if (p.rows == 1) col = multiply_wide<kDtype, 1, 2 * kSpare>(p);
  if (p.rows == 2) col = multiply_wide<kDtype, 2, kSpare>(p);

  // While one panel is in use, each tile fetches its share of the next.
  const int tiles = std::max(ceil_div(p.rows, kTileRows), 1);
  const uintptr_t share = sizeof(Word) * panel_words(kDtype, p.depth) / tiles;
  for (; col < p.cols; col += kPanel) {
    const int vecs = ceil_div(p.cols - col, kLanes);
    Lookahead ahead{
        reinterpret_cast<uintptr_t>(p.b) + sizeof(Word) * (col / kPanel + 1) * p.panel_stride,
        ceil_div<uintptr_t>(sizeof(Word) * kPanel, tiles)};
    if (col + kPanel >= p.cols && p.next_b != nullptr)
      ahead.address = reinterpret_cast<uintptr_t>(p.next_b);
    for (int row = 0; row < p.rows; row += kTileRows, ahead.address += share) {
      compute_fitting_tile<kDtype>(p, row, col, p.rows - row, vecs, ahead);
    }
  }
}

}  // namespace

void multiply(const Product& p) {
  switch (p.dtype) {
    case Dtype::f32: return multiply_as<Dtype::f32>(p);
    case Dtype::bf16: return multiply_as<Dtype::bf16>(p);
    case Dtype::int8: return multiply_as<Dtype::int8>(p);
  }
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
