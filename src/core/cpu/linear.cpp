// A linear layer: its inputs are put in the dtype's form, and its result is cut into blocks.
#include <algorithm>
#include <numeric>
#include <vector>

#include "cpu/blocks.h"
#include "cpu/kernels.h"
#include "cpu/panels.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {
namespace {

// A task computes one block of the result. Its slice of the input, kBlockRows × kBlockWords,
// stays in the second-level cache while the panels pass by. A long depth matters more than
// fitting the first-level cache, as each tile pays to load and store its sums.
constexpr int kBlockRows = 66 / kTileRows * kTileRows;
constexpr int kBlockCols = 384;
constexpr int kBlockWords = 768;
// A few rows use each weight once, so the time goes to reading them, which long runs do best.
constexpr int kColsForFewRows = 512;
static_assert(kBlockCols % kPanel == 0 && kColsForFewRows % kPanel == 0);

/// Inputs are converted so many rows at a time, which bounds the room that they need.
constexpr int kSlabRows = 8 * kBlockRows;

/// Some rows of a linear layer.
class Slab {
 public:
  Slab(Tensor x, const Matrix& weights)
      : dtype_(weights.format), x_(x), weights_(weights), inputs_(x) {
    if (!needs_converting()) return;
    thread_local std::vector<Word> room;
    lead_ = weights.first_input % kGroup;
    inputs_.cols = round_up(lead_ + x.cols, kGroup);
    inputs_.stride = input_words(dtype_, inputs_.cols);
    inputs_.data = make_room(room, x.rows * inputs_.stride);
  }

  [[nodiscard]] bool needs_converting() const {
    return !takes_floats(dtype_) || (weights_.first_input | x_.cols) % depth_step(dtype_) != 0;
  }

  /// Puts rows in the form that a product takes: in whole groups, and without the outliers.
  void convert(int first, int count) const {
    Tensor rows = x_.slice_rows(first, count);
    const int depth = inputs_.cols;
    if (rows.cols != depth || rows.stride != depth || !weights_.outliers.empty()) {
      thread_local std::vector<Word> room;
      const Tensor padded = Tensor::dense(make_room(room, size_t{1} * count * depth), count, depth);
      for (int i = 0; i < count; ++i) {
        float* own = std::fill_n(padded.row(i), lead_, 0.0F);
        std::fill(std::copy_n(rows.row(i), rows.cols, own), padded.row(i + 1), 0.0F);
        for (const int outlier : weights_.outliers) {
          if (const int col = column_of(outlier); col >= 0) own[col] = 0;
        }
      }
      rows = padded;
    }
    if (dtype_ == Dtype::int8) {
      quantize_inputs(rows.data, count * depth / kGroup, inputs_.row(first));
    } else if (dtype_ == Dtype::int4) {
      quantize_code_inputs(weights_.quantization, rows.data, count * depth / kCodeGroup,
                           inputs_.row(first));
    } else if (takes_floats(dtype_)) {
      std::copy_n(rows.data, count * depth, inputs_.row(first));
    } else {
      row_to_bf16(rows.data, count * depth, inputs_.row(first));
    }
  }

  /// Those rows side by side. The result lasts until this thread's next call.
  [[nodiscard]] Slab gather(std::span<const int> rows) const {
    thread_local std::vector<Word> room;
    const auto words = static_cast<size_t>(needs_converting() ? inputs_.stride : inputs_.cols);
    Slab gathered = *this;
    gathered.sources_ = rows;
    gathered.inputs_.data = make_room(room, rows.size() * words);
    gathered.inputs_.stride = static_cast<std::ptrdiff_t>(words);
    for (int i = 0; i < std::ssize(rows); ++i)
      std::copy_n(inputs_.row(rows[i]), words, gathered.inputs_.row(i));
    return gathered;
  }

  /// Fills `sums` with the block of the product that starts at `row` and `col`.
  void multiply_block(const Panels& panels, int row, int col, Tensor sums) const {
    Product product{.dtype = Dtype::f32,
                    .panel_stride = panels.stride(),
                    .c = sums.data,
                    .c_stride = sums.stride,
                    .rows = sums.rows,
                    .cols = sums.cols};
    if (!weights_.outliers.empty()) {
      float outliers[kBlockRows][kMaxOutliers];
      product.a = outliers[0];
      product.a_stride = kMaxOutliers;
      product.b = panels.outliers(col);
      product.depth = static_cast<int>(weights_.outliers.size());
      for (int k = 0; k < product.depth; ++k) {
        const int from = column_of(weights_.outliers[k]);
        for (int i = 0; i < sums.rows; ++i)
          outliers[i][k] =
              from < 0 ? 0 : x_.row(sources_.empty() ? row + i : sources_[row + i])[from];
      }
      multiply(product);
      product.accumulate = true;
    }

    const int depth = inputs_.cols;
    const int deepest = kBlockWords / static_cast<int>(input_words(dtype_, kGroup)) * kGroup;
    const int step = sums.rows <= kTileRows ? depth : even_share(depth, deepest, kGroup);
    product.dtype = dtype_;
    product.a_stride = inputs_.stride;
    product.quantization = &weights_.quantization;
    for (int k = 0; k < depth; k += step, product.accumulate = true) {
      product.a = inputs_.row(row) + input_words(dtype_, k);
      product.first_depth = weights_.first_input - lead_ + k;
      product.b = panels.at(col, dtype_ == Dtype::int4 ? 0 : product.first_depth);
      product.depth = std::min(step, depth - k);
      const bool goes_on = k + step < depth && dtype_ != Dtype::int4;
      product.next_b = goes_on ? product.b + panel_words(dtype_, step) : nullptr;
      multiply(product);
    }
  }

 private:
  /// Of `x`; negative if the product leaves that input out.
  [[nodiscard]] int column_of(int input) const {
    return input - weights_.first_input < x_.cols ? input - weights_.first_input : -1;
  }

  Dtype dtype_;
  Tensor x_;
  const Matrix& weights_;
  std::span<const int> sources_;  // If it was gathered, each row's place in `x_`.
  Tensor inputs_;                 // Its columns count inputs, and its stride words.
  int lead_ = 0;  // The zeros before each row, back to the start of its first group.
};

int most_columns(int rows) { return rows <= kTileRows ? kColsForFewRows : kBlockCols; }

/// Into how many blocks the panels are cut, so that the threads get equal shares.
int count_column_blocks(int rows, int row_blocks, int panels, int threads) {
  int blocks = ceil_div(panels * kPanel, most_columns(rows));
  if (rows > kTileRows) {  // Aim at eight tasks for each thread, of 64 columns or more.
    blocks = std::max(blocks, std::min(ceil_div(8 * threads, row_blocks), panels * kPanel / 64));
  }
  return std::min(panels, round_up(blocks, threads / std::gcd(threads, row_blocks)));
}

/// Where a block of columns starts.
int first_column(int block, int blocks, int cols) {
  return std::min(static_cast<int>(int64_t{ceil_div(cols, kPanel)} * block / blocks) * kPanel,
                  cols);
}

struct Block {
  int row;  ///< Of the result,
  int col;
  int rows;
  int cols;
  int slab_row;  ///< and of the inputs.
};

void compute_block(const Slab& slab, const Matrix& weights, Block block, const Epilogue& epilogue,
                   Tensor out) {
  alignas(64) float storage[kBlockRows * kBlockCols];
  Tensor sums{storage, block.rows, block.cols, most_columns(block.rows)};
  // Written straight to their place, the sums reach memory while the next are computed.
  const bool in_place = out.data != epilogue.residual.data && out.data != epilogue.gate.data &&
                        sums.cols % kPanel == 0;
  if (in_place) sums = out.slice_rows(block.row, sums.rows).slice_cols(block.col, sums.cols);
  slab.multiply_block(Panels(weights), block.slab_row, block.col, sums);
  for (int i = 0; i < sums.rows && !(in_place && epilogue.is_empty()); ++i)
    finish_row(sums.row(i), sums.cols, epilogue, block.row + i, block.col, out);
}

}  // namespace

void Kernels::linear(Tensor x, const Matrix& weights, const Epilogue& epilogue, Tensor out) const {
  if (const int own = weights.own_outputs(); own < out.cols) {
    Matrix rest = *weights.rest;
    rest.first_input = weights.first_input;
    linear(x, rest, epilogue.from_column(own), out.slice_cols(own, out.cols - own));
    out.cols = own;
  }
  for (int first = 0, rows = 0; first < x.rows; first += rows) {
    rows = even_share(x.rows - first, kSlabRows, 1);
    const Slab slab(x.slice_rows(first, rows), weights);
    if (slab.needs_converting()) {
      for_each_band(x.slice_rows(first, rows),
                    [&](int row, int count) { slab.convert(row, count); });
    }

    const int block_rows = even_share(rows, kBlockRows, kTileRows);
    const int row_blocks = ceil_div(rows, block_rows);
    const int col_blocks =
        count_column_blocks(rows, row_blocks, ceil_div(out.cols, kPanel), pool_.threads());
    // Tasks that share panels are neighbours, so the panels leave main memory only once.
    pool_.run(row_blocks * col_blocks, [&](int task) {
      const int row = task % row_blocks * block_rows;
      const int col = first_column(task / row_blocks, col_blocks, out.cols);
      const int end = first_column(task / row_blocks + 1, col_blocks, out.cols);
      compute_block(slab, weights,
                    {first + row, col, std::min(block_rows, rows - row), end - col, row}, epilogue,
                    out);
    });
  }
}

// A token goes to several experts, but is converted once. A task takes some of one matrix's panels
// through all of its group's rows.
void Kernels::grouped_linear(Tensor x, const GroupedLinearOp& op, Tensor out) const {
  if (op.groups.empty()) return;
  const Slab slab(x, op.groups[0].matrix);
  if (slab.needs_converting())
    for_each_band(x, [&](int row, int count) { slab.convert(row, count); });

  const auto groups = static_cast<int>(op.groups.size());
  const int col_blocks = count_column_blocks(std::ranges::max(op.groups, {}, &RowGroup::rows).rows,
                                             groups, ceil_div(out.cols, kPanel), pool_.threads());
  pool_.run(groups * col_blocks, [&](int task) {
    const RowGroup& group = op.groups[task / col_blocks];
    const int col = first_column(task % col_blocks, col_blocks, out.cols);
    const int cols = first_column(task % col_blocks + 1, col_blocks, out.cols) - col;
    const int step = even_share(group.rows, kBlockRows, kTileRows);
    for (int row = group.first_row, end = row + group.rows; row < end; row += step) {
      const int rows = std::min(step, end - row);
      const bool gathers = !op.sources.empty();
      compute_block(gathers ? slab.gather(op.sources.subspan(row, rows)) : slab, group.matrix,
                    {row, col, rows, cols, gathers ? 0 : row}, op.epilogue, out);
    }
  });
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
