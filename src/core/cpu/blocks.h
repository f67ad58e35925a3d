// For kernels that cut their work into blocks, and stage them as the operands of a product.
#pragma once

#include <algorithm>
#include <vector>

#include "cpu/multiply.h"
#include "cpu/transpose.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {

/// The size of each part when `total` is cut into the fewest equal parts of at most `limit`.
inline int even_share(int total, int limit, int multiple) {
  return round_up(ceil_div(total, ceil_div(total, limit)), multiple);
}

/// Grows `room`, which a thread keeps from one call to the next, so that a step allocates nothing.
/// The result starts a cache line.
inline Word* make_room(std::vector<Word>& room, size_t words) {
  constexpr size_t kLine = 64;
  if (room.size() < words + kLine) room = std::vector<Word>(words + kLine);
  return room.data() + -reinterpret_cast<uintptr_t>(room.data()) % kLine / sizeof(Word);
}

/// Prefetches rows that are too short for the hardware prefetcher to follow.
inline void prefetch(Tensor x) {
  constexpr int kLineFloats = 16;
  for (int row = 0; row < x.rows; ++row) {
    for (int col = 0; col < x.cols; col += kLineFloats) __builtin_prefetch(x.row(row) + col, 0, 2);
  }
}

/// An f32 matrix of [depth, cols] in the form of a product's B. Columns past the last are zeros.
struct PanelBlock {
  float* data;
  int depth;
  int cols;

  static size_t floats(int depth, int cols) { return size_t{1} * depth * round_up(cols, kPanel); }
  [[nodiscard]] float* at(int row, int col) const {
    return data + (std::ptrdiff_t{col / kPanel} * depth + row) * kPanel;
  }

  void fill(Tensor from) const {
    constexpr int kAhead = 8;
    const int whole = cols / kPanel * kPanel;
    clear_last_panel();
    for (int row = 0; row < depth; ++row) {
      if (row + kAhead < depth) prefetch(from.slice_rows(row + kAhead, 1));
      const float* values = from.row(row);
      float* to = at(row, 0);
      for (int col = 0; col < whole; col += kPanel, to += std::ptrdiff_t{depth} * kPanel) {
        CLEARHEAD_UNROLL
        for (int i = 0; i < kPanel; i += kLanes) store(load(values + col + i), to + i);
      }
      copy_padded(values + whole, cols - whole, to);
    }
  }

  /// From [cols, depth].
  void fill_transposed(Tensor from) const {
    clear_last_panel();
    for (int col = 0; col < cols; col += kPanel) {
      transpose(from.slice_rows(col, std::min(kPanel, cols - col)), at(0, col), kPanel);
    }
  }

  void clear_last_panel() const {
    if (cols % kPanel != 0) std::fill_n(at(0, cols), depth * kPanel, 0.0F);
  }

  /// c = a · this, or c += a · this, using as much of this as fits them, from `row` and `col` on.
  /// The rows of `c` must have room for whole vectors.
  void multiply_into(Tensor c, Tensor a, bool accumulate, int row = 0, int col = 0) const {
    multiply({.dtype = Dtype::f32,
              .a = a.data,
              .a_stride = a.stride,
              .b = at(row, col),
              .panel_stride = std::ptrdiff_t{depth} * kPanel,
              .c = c.data,
              .c_stride = c.stride,
              .rows = c.rows,
              .cols = c.cols,
              .depth = a.cols,
              .accumulate = accumulate});
  }
};

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
