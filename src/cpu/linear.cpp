// Weights are packed once into panels, [outputs / kPanel][inputs][kPanel], so that the microkernel
// reads them front to back. Matrix::layout is the panel's width; 1 gives plain rows.
#include <algorithm>
#include <vector>

#include "cpu/kernels.h"
#include "cpu/multiply.h"
#include "cpu/transpose.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {
namespace {

// A task computes one block of the result. Its slice of the input, kBlockRows × kBlockDepth,
// stays in the second-level cache while the panels pass by. A long depth matters more than
// fitting the first-level cache, as each tile pays to load and store its sums.
constexpr int kBlockRows = 66;
constexpr int kBlockCols = 384;
constexpr int kBlockDepth = 768;
// Blocks are whole multiples of the widest tile that serves one row on any 8-lane level.
constexpr int kColStep = 64;
static_assert(kBlockRows % kTileRows == 0 && kBlockCols % kColStep == 0 && kColStep % kPanel == 0);

/// The size of each part when `total` is cut into the fewest equal parts of at most `limit`.
int even_share(int total, int limit, int multiple) {
  return round_up(ceil_div(total, ceil_div(total, limit)), multiple);
}

/// Stored rows [first, first + rows.rows) are outputs: each becomes a column of a panel.
void pack_outputs(Tensor rows, int first, float* panels) {
  for (int i = 0; i < rows.rows; i += kPanel) {
    float* panel = panels + std::ptrdiff_t{first + i} * rows.cols;
    const int count = std::min(kPanel, rows.rows - i);
    if (count < kPanel) std::fill_n(panel, std::ptrdiff_t{kPanel} * rows.cols, 0.0F);
    transpose(rows.slice_rows(i, count), panel, kPanel);
  }
}

/// Stored rows are inputs: each is dealt out across all panels.
void pack_inputs(Tensor rows, int first, int inputs, float* panels) {
  for (int col = 0; col < rows.cols; col += kPanel) {
    float* to = panels + std::ptrdiff_t{col} * inputs + std::ptrdiff_t{first} * kPanel;
    for (int i = 0; i < rows.rows; ++i) {
      for (int j = col; j < col + kPanel; j += kLanes, to += kLanes) {
        store(j < rows.cols ? load(rows.row(i) + j, rows.cols - j) : Vec{}, to);
      }
    }
  }
}

}  // namespace

Matrix Kernels::pack(const MatrixSource& source, Arena& arena) const {
  const int width = source.lookup_only && !source.transposed ? 1 : kPanel;
  float* panels = arena.tensor(round_up(source.outputs, width), source.inputs).data;

  const int stored_rows = source.transposed ? source.inputs : source.outputs;
  const int stored_cols = source.transposed ? source.outputs : source.inputs;
  const int step = source.transposed ? 16 : kPanel;
  // Each thread takes one run of rows, so that no two wait on the same fresh page.
  const int share = round_up(ceil_div(stored_rows, pool_.threads()), step);
  pool_.run(ceil_div(stored_rows, share), [&](int task) {
    const int end = std::min(stored_rows, (task + 1) * share);
    if (width == 1) {
      const int first = task * share;
      return source.read(first, end - first, panels + std::ptrdiff_t{first} * stored_cols);
    }
    std::vector<float> buffer(static_cast<size_t>(step) * stored_cols);
    for (int first = task * share; first < end; first += step) {
      const Tensor rows = Tensor::dense(buffer.data(), std::min(step, end - first), stored_cols);
      source.read(first, rows.rows, rows.data);
      if (source.transposed) {
        pack_inputs(rows, first, source.inputs, panels);
      } else {
        pack_outputs(rows, first, panels);
      }
    }
  });
  return {panels, source.outputs, source.inputs, width};
}

void Kernels::lookup(const Matrix& table, std::span<const int> ids, Tensor out) const {
  const std::ptrdiff_t width = table.layout;
  for_each_row(out, [&](int row) {
    const float* from = static_cast<const float*>(table.data) +
                        ids[row] / width * width * table.inputs + ids[row] % width;
    for (int i = 0; i < table.inputs; ++i) out.row(row)[i] = from[i * width];
  });
}

void Kernels::linear(Tensor x, const Matrix& weights, const Epilogue& epilogue, Tensor out) const {
  if (x.rows == 0) return;
  const int block_rows = even_share(x.rows, kBlockRows, kTileRows);
  const int row_blocks = ceil_div(x.rows, block_rows);

  // A few rows use each weight once, so the time goes to reading them: take whole panels, in the
  // narrowest blocks that keep the wide tile busy. Otherwise aim at eight tasks for each thread.
  const bool streaming = x.rows <= kTileRows;
  const int block_depth = streaming ? x.cols : even_share(x.cols, kBlockDepth, 1);
  const int wanted_cols = out.cols / ceil_div(8 * pool_.threads(), row_blocks);
  const int block_cols = streaming
                             ? std::max(kColStep, 2 * kPanel)
                             : std::clamp(wanted_cols / kColStep * kColStep, kColStep, kBlockCols);

  // Tasks that share panels are neighbours, so the panels leave main memory only once.
  pool_.run(row_blocks * ceil_div(out.cols, block_cols), [&](int task) {
    const int row = task % row_blocks * block_rows;
    const int col = task / row_blocks * block_cols;
    const int rows = std::min(block_rows, x.rows - row);
    const int cols = std::min(block_cols, out.cols - col);
    const float* panels = static_cast<const float*>(weights.data) +
                          std::ptrdiff_t{col} * weights.inputs +
                          std::ptrdiff_t{weights.first_input} * kPanel;

    alignas(64) float sums[kBlockRows][kBlockCols];
    for (int k = 0; k < x.cols; k += block_depth) {
      multiply({.a = x.row(row) + k,
                .a_stride = x.stride,
                .b = panels + std::ptrdiff_t{k} * kPanel,
                .b_stride = kPanel,
                .b_panel_stride = std::ptrdiff_t{weights.inputs} * kPanel,
                .c = sums[0],
                .c_stride = kBlockCols,
                .rows = rows,
                .cols = cols,
                .depth = std::min(block_depth, x.cols - k),
                .accumulate = k > 0});
    }
    for (int i = 0; i < rows; ++i) finish_row(sums[i], cols, epilogue, row + i, col, out);
  });
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
