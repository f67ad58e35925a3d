// A linear layer's two gradients. Both are the forward's product, on operands that are transposed
// a block at a time, so the weights keep the layout that the forward reads fastest.
#include <algorithm>
#include <vector>

#include "cpu/blocks.h"
#include "cpu/kernels.h"
#include "cpu/panels.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {
namespace {

// A staged block of B and a band of A share the second-level cache.
constexpr int kStagedCols = 128;
constexpr int kStagedDepth = 256;
constexpr int kBandRows = 48 / kTileRows * kTileRows;
/// Of the inputs, at a time. It bounds the room that they need.
constexpr int kTransposedRows = 16 * kBandRows;
/// Tasks start at multiples of this, which is whole panels and whole groups at every level.
constexpr int kColumnStep = 64;
static_assert(kColumnStep % kPanel == 0 && kColumnStep % kGroup == 0);

/// Cuts a result into blocks, enough for every thread. Each stages its own B, so rows are cut last.
class Blocks {
 public:
  Blocks(int rows, int cols, int most_rows, int threads) : rows_(rows), cols_(cols) {
    const int wanted = threads == 1 ? 1 : 2 * threads;
    width_ = even_share(cols, ceil_div(cols, kStagedCols) < wanted ? kColumnStep : kStagedCols,
                        kColumnStep);
    const int parts = std::max(ceil_div(rows, most_rows), ceil_div(wanted, ceil_div(cols, width_)));
    height_ = round_up(ceil_div(rows, parts), kTileRows);
  }

  struct Block {
    int row;
    int rows;
    int col;
    int cols;
  };
  [[nodiscard]] int count() const { return ceil_div(rows_, height_) * ceil_div(cols_, width_); }
  Block operator[](int task) const {
    const int row = task % ceil_div(rows_, height_) * height_;
    const int col = task / ceil_div(rows_, height_) * width_;
    return {row, std::min(height_, rows_ - row), col, std::min(width_, cols_ - col)};
  }

 private:
  int rows_;
  int cols_;
  int width_;
  int height_;
};

/// Stages weights with their outputs as the depth, and their inputs as the columns.
void stage_weights(const Matrix& weights, int output, int input, const PanelBlock& to) {
  to.clear_last_panel();
  if (weights.format != Dtype::f32 || weights.rest != nullptr) {
    alignas(64) float row[kStagedCols];
    for (int k = 0; k < to.depth; ++k) {
      unpack_row(weights, output + k, input, to.cols, row);
      for (int col = 0; col < to.cols; col += kPanel)
        copy_padded(row + col, std::min(kPanel, to.cols - col), to.at(k, col));
    }
    return;
  }
  const Panels panels(weights);
  for (int k = 0; k < to.depth; k += kPanel) {
    for (int col = 0; col < to.cols; col += kPanel) {
      const Tensor square{panels.at(output + k, input + col), std::min(kPanel, to.cols - col),
                          std::min(kPanel, to.depth - k), kPanel};
      transpose(square, to.at(k, col), kPanel);
    }
  }
}

void add_column_sums(const PanelBlock& block, float* sums) {
  for (int col = 0; col < block.cols; col += kPanel) {
    Vec totals[kTileVecs] = {};
    for (int row = 0; row < block.depth; ++row) {
      CLEARHEAD_UNROLL
      for (int v = 0; v < kTileVecs; ++v) totals[v] += load(block.at(row, col) + v * kLanes);
    }
    for (int v = 0, at = col; v < kTileVecs && at < block.cols; ++v, at += kLanes) {
      store(load(sums + at, block.cols - at) + totals[v], sums + at, block.cols - at);
    }
  }
}

/// Transposes in pieces that stay in the first-level cache, while the next is fetched.
void transpose_band(Tensor x, float* to, std::ptrdiff_t stride) {
  const auto piece = [&](int col) {
    return x.slice_cols(col, std::clamp(x.cols - col, 0, kColumnStep));
  };
  prefetch(piece(0));
  for (int col = 0; col < x.cols; col += kColumnStep) {
    prefetch(piece(std::min(col + kColumnStep, x.cols)));
    transpose(piece(col), to + col * stride, stride);
  }
}

/// One block of inputs · dy. The tokens are the depth, and each panel of the result is [inputs,
/// kPanel].
void learn_block(Tensor inputs, Tensor dy, Blocks::Block block, const Panels& result, bool add,
                 float* d_bias) {
  const auto [row, rows, col, cols] = block;
  for (int j = col; j < col + cols && !add && row == 0; j += kPanel) {
    std::fill(result.at(j, inputs.rows), result.at(j, 0) + result.stride(), 0.0F);  // The padding.
  }
  thread_local std::vector<Word> room;
  const int step = even_share(dy.rows, kStagedDepth, 1);
  for (int k = 0; k < dy.rows; k += step, add = true) {
    const PanelBlock staged{make_room(room, kStagedDepth * kStagedCols),
                            std::min(step, dy.rows - k), cols};
    staged.fill(dy.slice_rows(k, staged.depth).slice_cols(col, cols));
    if (d_bias != nullptr && row == 0) add_column_sums(staged, d_bias + col);
    for (int i = row; i < row + rows; i += kBandRows) {
      const Tensor band =
          inputs.slice_rows(i, std::min(kBandRows, row + rows - i)).slice_cols(k, staged.depth);
      for (int j = 0; j < cols; j += kPanel)
        staged.multiply_into(Tensor::dense(result.at(col + j, i), band.rows, kPanel), band, add, 0,
                             j);
    }
  }
}

}  // namespace

void Kernels::linear_backward(Tensor dy, const Matrix& weights, Target dx) const {
  // Unpacking weights costs far more than transposing them, so more rows share that work.
  const int most_rows = (weights.format == Dtype::f32 ? 8 : 24) * kBandRows;
  const Blocks blocks(dy.rows, weights.inputs, most_rows, pool_.threads());
  const int step = even_share(dy.cols, kStagedDepth, kPanel);
  pool_.run(blocks.count(), [&](int task) {
    const auto [row, rows, col, cols] = blocks[task];
    thread_local std::vector<Word> room;
    float* staged = make_room(room, (kStagedDepth + most_rows) * kStagedCols);
    const bool in_place = cols % kLanes == 0;
    const Tensor sums =
        in_place ? dx.tensor.slice_rows(row, rows).slice_cols(col, cols)
                 : Tensor{staged + kStagedDepth * kStagedCols, rows, cols, round_up(cols, kPanel)};
    if (dx.add && !in_place)
      Backend::copy(dx.tensor.slice_rows(row, rows).slice_cols(col, cols), sums);
    for (int k = 0; k < dy.cols; k += step) {
      const PanelBlock block{staged, std::min(step, dy.cols - k), cols};
      stage_weights(weights, k, col, block);
      for (int i = 0; i < rows; i += kBandRows) {
        const int count = std::min(kBandRows, rows - i);
        block.multiply_into(sums.slice_rows(i, count),
                            dy.slice_rows(row + i, count).slice_cols(k, block.depth),
                            dx.add || k > 0);
      }
    }
    if (!in_place) Backend::copy(sums, dx.tensor.slice_rows(row, rows).slice_cols(col, cols));
  });
}

void Kernels::weights_backward(Tensor x, Tensor dy, const Matrix& d_weights, bool add,
                               float* d_bias) const {
  const Panels panels(d_weights);
  const Blocks blocks(x.cols, dy.cols, x.cols, pool_.threads());
  const int slab = even_share(x.rows, kTransposedRows, kBandRows);
  thread_local std::vector<Word> shared;
  const std::ptrdiff_t stride =
      slab + 16;  // Or the rows would all fall in a few sets of the cache.
  float* transposed = make_room(shared, x.cols * stride);

  for (int first = 0; first < x.rows; first += slab, add = true) {
    const Tensor inputs{transposed, x.cols, std::min(slab, x.rows - first), stride};
    pool_.run(ceil_div(inputs.cols, kBandRows), [&](int task) {
      const int row = task * kBandRows;
      transpose_band(x.slice_rows(first + row, std::min(kBandRows, inputs.cols - row)),
                     transposed + row, stride);
    });
    pool_.run(blocks.count(), [&](int task) {
      learn_block(inputs, dy.slice_rows(first, inputs.cols), blocks[task], panels, add, d_bias);
    });
  }
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
