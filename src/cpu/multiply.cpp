#include "cpu/multiply.h"

#include <algorithm>
#include <cstdint>

#include "base/tensor.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {
namespace {

/// Memory to pull into the cache while a tile is computed: `step` bytes further at each depth.
struct Lookahead {
  uintptr_t address = 0;  // Not a pointer, as it may lie past the end of B.
  uintptr_t step = 0;
};

inline void prefetch(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(performance-no-int-to-ptr)
}

/// The microkernel: a tile of kRows × kVecs sums stays in registers while the depth streams by.
template <int kRows, int kVecs>
[[gnu::noinline]] void multiply_tile(const Product& p, int row, int col, Lookahead ahead) {
  const float* a = p.a + row * p.a_stride;
  const float* b = p.b + col / kPanel * p.b_panel_stride;
  float* c = p.c + row * p.c_stride + col;

  Vec sums[kRows][kVecs];
  CLEARHEAD_UNROLL
  for (int i = 0; i < kRows * kVecs; ++i) {
    const int r = i / kVecs;
    const int v = i % kVecs;
    sums[r][v] = p.accumulate ? load(c + r * p.c_stride + v * kLanes) : Vec{};
  }

#pragma GCC unroll 4
  for (const float* end = a + p.depth; a != end; ++a, b += p.b_stride) {
    Vec weights[kVecs];
    CLEARHEAD_UNROLL
    for (int v = 0; v < kVecs; ++v) {
      weights[v] = load(b + v / kTileVecs * p.b_panel_stride + v % kTileVecs * kLanes);
    }
    prefetch(ahead.address += ahead.step);
    CLEARHEAD_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Vec input = splat(a[r * p.a_stride]);
      CLEARHEAD_UNROLL
      for (int v = 0; v < kVecs; ++v) sums[r][v] = mul_add(input, weights[v], sums[r][v]);
    }
  }

  CLEARHEAD_UNROLL
  for (int i = 0; i < kRows * kVecs; ++i) {
    store(sums[i / kVecs][i % kVecs], c + i / kVecs * p.c_stride + i % kVecs * kLanes);
  }
}

/// Picks the tile that is compiled for exactly `rows` × `vecs`.
template <int kRows = kTileRows, int kVecs = kTileVecs>
inline void multiply_fitting_tile(const Product& p, int row, int col, int rows, int vecs,
                                  Lookahead ahead) {
  if constexpr (kRows > 1) {
    if (rows < kRows) {
      return multiply_fitting_tile<kRows - 1, kVecs>(p, row, col, rows, vecs, ahead);
    }
  }
  if constexpr (kVecs > 1) {
    if (vecs < kVecs) {
      return multiply_fitting_tile<kRows, kVecs - 1>(p, row, col, rows, vecs, ahead);
    }
  }
  multiply_tile<kRows, kVecs>(p, row, col, ahead);
}

/// With few rows there are registers to spare for several panels at once. Memory serves several
/// streams faster than one, and more sums hide the multiplier's latency. The processor's own
/// prefetcher follows them best. Returns the columns done.
template <int kRows, int kPanels>
int multiply_wide(const Product& p) {
  int col = 0;
  for (; col + kPanels * kPanel <= p.cols; col += kPanels * kPanel) {
    multiply_tile<kRows, kPanels * kTileVecs>(p, 0, col, {reinterpret_cast<uintptr_t>(p.a)});
  }
  return col;
}

}  // namespace

void multiply(const Product& p) {
  constexpr int kSpare = kTileRows / 3;
  int col = 0;
  if (p.rows == 1) col = multiply_wide<1, 2 * kSpare>(p);
  if (p.rows == 2) col = multiply_wide<2, kSpare>(p);

  const int tiles = ceil_div(p.rows, kTileRows);
  const uintptr_t share = sizeof(float) * p.b_stride / std::max(tiles, 1);
  for (; col < p.cols; col += kPanel) {
    const int vecs = ceil_div(p.cols - col, kLanes);
    // While this panel is in use, each tile fetches its share of the next.
    Lookahead ahead{reinterpret_cast<uintptr_t>(p.b), share};
    ahead.address += sizeof(float) * (col / kPanel + 1) * p.b_panel_stride;
    for (int row = 0; row < p.rows; row += kTileRows) {
      multiply_fitting_tile(p, row, col, p.rows - row, vecs, ahead);
      ahead.address += share * p.depth;
    }
  }
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
