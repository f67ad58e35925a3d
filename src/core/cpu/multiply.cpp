#include "cpu/multiply.h"

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "base/tensor.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {
namespace {

/// Memory serves this many streams at once about a third faster than one.
constexpr int kStreams = 4;
#ifdef __wasm__
/// Clang would regroup unrolled steps by sum, and the browser would then run out of registers.
constexpr int kUnrolledSteps = 1;
#else
constexpr int kUnrolledSteps = 4;
#endif
/// Of a panel that is widened on the stack.
constexpr int kLongestDepth = 768;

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

/// The microkernel: kRows × kVecs sums stay in registers while the depth streams by.
template <Dtype kDtype, int kRows, int kVecs>
class Tile {
 public:
  /// A tile that is wider than a panel takes panels that lie `apart`.
  [[gnu::noinline]] static void compute(const Product& p, int row, int col, Lookahead ahead,
                                        int apart = 1) {
    Tile tile(p, row, col, ahead, apart);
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

  Tile(const Product& p, int row, int col, Lookahead ahead, int apart)
      : b_(p.b + col / kPanel * p.panel_stride),
        c_(p.c + row * p.c_stride + col),
        panel_stride_(apart * p.panel_stride),
        c_panel_stride_(apart * kPanel),
        c_stride_(p.c_stride),
        ahead_(ahead) {
    CLEARHEAD_UNROLL
    for (int r = 0; r < kRows; ++r) a_[r] = p.a + (row + r) * p.a_stride;
  }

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
    const std::ptrdiff_t words = input_words(kDtype, depth);
#pragma GCC unroll kUnrolledSteps
    for (std::ptrdiff_t k = 0; k < words; k += kParts) step(k, sums);
    finish(sums);
  }

  [[gnu::always_inline]] void sum_run(int run, ByteSums (&sums)[kRows * kVecs]) {
    CLEARHEAD_UNROLL
    for (int i = 0; i < kRows * kVecs; ++i) {
      sums[i] = reinterpret_cast<ByteSums>(splat(a_[i / kVecs][kInputStarts + run]));
    }
#pragma GCC unroll kUnrolledSteps
    for (int k = 0; k < kRunWords; ++k) step(run * kRunWords + k, sums);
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
      sum_run(0, sums);
      if constexpr (kRuns == 2) {
        CLEARHEAD_UNROLL
        for (int i = 0; i < kRows * kVecs; ++i) memory->first_run[i] = whole_sums(sums[i]);
        memory = opaque(memory);
        sum_run(1, sums);
      }

      Vec scales[kVecs];
      CLEARHEAD_UNROLL
      for (int v = 0; v < kVecs; ++v) {
        scales[v] = widen(load(panel_of(v) + v % kTileVecs / 2 * kLanes), v % 2);
      }
      CLEARHEAD_UNROLL
      for (int i = 0; i < kRows * kVecs; ++i) {
        const IntVec whole = whole_sums(sums[i]) + (kRuns == 2 ? memory->first_run[i] : IntVec{});
        memory->totals[i] = mul_add(__builtin_convertvector(whole, Vec) * scales[i % kVecs],
                                    splat(a_[i / kVecs][kInputScale]), memory->totals[i]);
      }
      CLEARHEAD_UNROLL
      for (const Word*& row : a_) row = opaque(row + kInputGroupWords);
      b_ += kPanelGroupWords - kPanelScales;
      ahead_.fetch();
    }
    finish(memory->totals);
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

/// With few rows there are registers to spare for several panels at once. Each is the next of its
/// own run of panels, so memory sees a few long streams, which the processor's prefetcher follows
/// better than any hint. Returns the columns done.
template <Dtype kDtype, int kRows, int kPanels>
int multiply_wide(const Product& p, int col = 0) {
  if constexpr (kPanels < 2) {
    return col;
  } else {
    const int run = (p.cols - col) / kPanel / kPanels;
    for (int i = 0; i < run; ++i) {
      Tile<kDtype, kRows, kPanels * kTileVecs>::compute(p, 0, col + i * kPanel,
                                                        {reinterpret_cast<uintptr_t>(p.a)}, run);
    }
    return multiply_wide<kDtype, kRows, kPanels - 1>(p, col + run * kPanels * kPanel);
  }
}

/// The panel that starts at `col`, for every row. Meanwhile each tile fetches its share of the
/// `words` from `next` on.
template <Dtype kDtype>
void multiply_panel(const Product& p, int col, uintptr_t next, std::ptrdiff_t words) {
  const int tiles = ceil_div(p.rows, kTileRows);
  // With few rows the product is memory-bound, and two equal tiles keep the reads steady.
  const int rows = tiles == 2 ? ceil_div(p.rows, 2) : kTileRows;
  const uintptr_t share = sizeof(Word) * words / tiles;
  const uintptr_t steps = panel_words(kDtype, p.depth) / kPanel;
  Lookahead ahead{next, ceil_div(share, steps)};
  for (int row = 0; row < p.rows; row += rows, ahead.address += share) {
    compute_fitting_tile<kDtype>(p, row, col, std::min(rows, p.rows - row),
                                 ceil_div(p.cols - col, kLanes), ahead);
  }
}

/// For many rows, it pays to widen a panel of bf16 once. The sums are the same.
void multiply_widened_panel(const Product& p, int col, uintptr_t next) {
  alignas(64) float floats[kLongestDepth * kPanel];
  const Word* pairs = p.b + col / kPanel * p.panel_stride;
  for (float* to = floats; to != floats + p.depth * kPanel; to += 2 * kPanel, pairs += kPanel) {
    CLEARHEAD_UNROLL
    for (int i = 0; i < kPanel; i += kLanes) {
      const Vec both = load(pairs + i);
      store(widen(both, 0), to + i);
      store(widen(both, 1), to + kPanel + i);
    }
  }
  Product widened = p;
  widened.b = floats;
  widened.panel_stride = 0;
  multiply_panel<Dtype::f32>(widened, col, next, panel_words(Dtype::bf16, p.depth));
}

template <Dtype kDtype>
void multiply_as(const Product& p) {
  int col = 0;
  if (p.rows == 1) col = multiply_wide<kDtype, 1, std::min(kStreams, kTileRows)>(p);
  if (p.rows == 2) col = multiply_wide<kDtype, 2, kTileRows / 3>(p);

  for (; col < p.cols; col += kPanel) {
    const bool last = col + kPanel >= p.cols && p.next_b != nullptr;
    const uintptr_t next = last ? reinterpret_cast<uintptr_t>(p.next_b)
                                : reinterpret_cast<uintptr_t>(p.b) +
                                      sizeof(Word) * (col / kPanel + 1) * p.panel_stride;
    if (kDtype == Dtype::bf16 && !kBf16Inputs && p.rows > kTileRows && p.depth <= kLongestDepth) {
      multiply_widened_panel(p, col, next);
    } else {
      multiply_panel<kDtype>(p, col, next, panel_words(kDtype, p.depth));
    }
  }
}

}  // namespace

void multiply(const Product& p) {
  if (p.rows == 0) return;
  switch (p.dtype) {
    case Dtype::f32: return multiply_as<Dtype::f32>(p);
    case Dtype::bf16: return multiply_as<Dtype::bf16>(p);
    case Dtype::int8: return multiply_as<Dtype::int8>(p);
  }
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
