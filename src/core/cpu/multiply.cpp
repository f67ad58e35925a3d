#include "cpu/multiply.h"

#include <algorithm>

#include "cpu/tile.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {
namespace {

/// Of a panel that is widened on the stack.
constexpr int kLongestDepth = 768;

/// With few rows there are registers to spare for several panels at once. Each is the next of its
/// own run of panels, so memory sees a few long streams, which the processor's prefetcher follows
/// better than any hint. Returns the columns done.
template <Operand kOperand, int kRows, int kPanels>
int multiply_wide(const Product& p, int col = 0) {
  if constexpr (kPanels < 2) {
    return col;
  } else {
    const int run = (p.cols - col) / kPanel / kPanels;
    for (int i = 0; i < run; ++i) {
      Tile<kOperand, kRows, kPanels * kTileVecs>::compute(p, 0, col + i * kPanel,
                                                          {reinterpret_cast<uintptr_t>(p.a)}, run);
    }
    return multiply_wide<kOperand, kRows, kPanels - 1>(p, col + run * kPanels * kPanel);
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
  widened.dtype = Dtype::f32;
  widened.b = floats;
  widened.panel_stride = 0;
  multiply_panel<Operand::f32>(widened, col, next, panel_words(Dtype::bf16, p.depth));
}

template <Operand kOperand>
void multiply_as(const Product& p) {
  int col = 0;
  if (p.rows == 1) col = multiply_wide<kOperand, 1, std::min(kStreams, kTileRows)>(p);
  if (p.rows == 2) col = multiply_wide<kOperand, 2, kTileRows / 3>(p);

  for (; col < p.cols; col += kPanel) {
    const bool last = col + kPanel >= p.cols && p.next_b != nullptr;
    const uintptr_t next = last ? reinterpret_cast<uintptr_t>(p.next_b)
                                : reinterpret_cast<uintptr_t>(p.b) +
                                      sizeof(Word) * (col / kPanel + 1) * p.panel_stride;
    if (kOperand == Operand::bf16 && !kBf16Inputs && p.rows > kTileRows &&
        p.depth <= kLongestDepth) {
      multiply_widened_panel(p, col, next);
    } else {
      multiply_panel<kOperand>(p, col, next, panel_words(p.dtype, p.depth));
    }
  }
}

}  // namespace

void multiply(const Product& p) {
  if (p.rows == 0) return;
  switch (p.dtype) {
    case Dtype::f32: return multiply_as<Operand::f32>(p);
    case Dtype::bf16: return multiply_as<Operand::bf16>(p);
    case Dtype::int8: return multiply_as<Operand::int8>(p);
    case Dtype::int4: return multiply_codes(p);
  }
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
