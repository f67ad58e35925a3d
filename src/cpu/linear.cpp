// A linear layer: its inputs are put in the dtype's form, and its result is cut into blocks.
#include <algorithm>
#include <vector>

#include "cpu/kernels.h"
#include "cpu/multiply.h"
#include "cpu/panels.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {
namespace {

// A task computes one block of the result. Its slice of the input, kBlockRows × kBlockWords,
// stays in the second-level cache while the panels pass by. A long depth matters more than
// fitting the first-level cache, as each tile pays to load and store its sums.
constexpr int kBlockRows = 66;
constexpr int kBlockCols = 384;
constexpr int kBlockWords = 768;
// Blocks are whole multiples of the widest tile that serves one row on any 8-lane level.
constexpr int kColStep = 64;
static_assert(kBlockRows % kTileRows == 0 && kBlockCols % kColStep == 0 && kColStep % kPanel == 0);

/// Inputs are converted so many rows at a time, which bounds the room that they need.
constexpr int kSlabRows = 8 * kBlockRows;

/// The size of each part when `total` is cut into the fewest equal parts of at most `limit`.
int even_share(int total, int limit, int multiple) {
  return round_up(ceil_div(total, ceil_div(total, limit)), multiple);
}

/// Room that the calling thread keeps from one call to the next.
Word* room_for_inputs(size_t words) {
  thread_local std::vector<Word> room;
  if (room.size() < words) room = std::vector<Word>(words);
  return room.data();
}

/// Puts rows in the form that a product takes, with `lead` zeros before each and more up to
/// `depth`.
void convert_rows(Dtype dtype, Tensor x, int lead, int depth, Word* to) {
  const auto convert = [&](const float* from, int count, Word* into) {
    if (dtype == Dtype::int8) return quantize_inputs(from, count / kGroup, into);
    if (!takes_floats(dtype)) return row_to_bf16(from, count, into);
    std::copy_n(from, count, into);
  };
  if (x.cols == depth && x.stride == depth) return convert(x.data, x.rows * depth, to);

  for (int row = 0; row < x.rows; ++row) {
    for (int at = 0; at < depth; at += kGroup, to += input_words(dtype, kGroup)) {
      float group[kGroup] = {};
      for (int i = std::max(at, lead); i < std::min(at + kGroup, lead + x.cols); ++i) {
        group[i - at] = x.row(row)[i - lead];
      }
      convert(group, kGroup, to);
    }
  }
}

/// `whole` is the product for all of `out`, but for where its sums go. `first_row` is its first.
void multiply_in_blocks(ThreadPool& pool, const Product& whole, const Epilogue& epilogue,
                        int first_row, Tensor out) {
  const Dtype dtype = whole.dtype;
  const int block_rows = even_share(whole.rows, kBlockRows, kTileRows);
  const int row_blocks = ceil_div(whole.rows, block_rows);

  // A few rows use each weight once, so the time goes to reading them: take whole panels, in the
  // narrowest blocks that keep the wide tile busy. Otherwise aim at eight tasks for each thread.
  const bool streaming = whole.rows <= kTileRows;
  const int deepest = kBlockWords / static_cast<int>(input_words(dtype, kGroup)) * kGroup;
  const int block_depth = streaming ? whole.depth : even_share(whole.depth, deepest, kGroup);
  const int wanted_cols = out.cols / ceil_div(8 * pool.threads(), row_blocks);
  const int block_cols = streaming
                             ? std::max(kColStep, 2 * kPanel)
                             : std::clamp(wanted_cols / kColStep * kColStep, kColStep, kBlockCols);

  // Tasks that share panels are neighbours, so the panels leave main memory only once.
  pool.run(row_blocks * ceil_div(out.cols, block_cols), [&](int task) {
    const int row = task % row_blocks * block_rows;
    const int col = task / row_blocks * block_cols;
    alignas(64) float sums[kBlockRows][kBlockCols];
    Product block = whole;
    block.c = sums[0];
    block.c_stride = kBlockCols;
    block.rows = std::min(block_rows, whole.rows - row);
    block.cols = std::min(block_cols, out.cols - col);
    for (int k = 0; k < whole.depth; k += block_depth) {
      block.a = whole.a + row * whole.a_stride + input_words(dtype, k);
      block.b = whole.b + col / kPanel * whole.panel_stride + panel_words(dtype, k);
      block.depth = std::min(block_depth, whole.depth - k);
      block.accumulate = k > 0;
      block.next_b =
          k + block.depth < whole.depth ? block.b + panel_words(dtype, block.depth) : nullptr;
      multiply(block);
    }
    for (int i = 0; i < block.rows; ++i) {
      finish_row(sums[i], block.cols, epilogue, first_row + row + i, col, out);
    }
  });
}

}  // namespace

void Kernels::linear(Tensor x, const Matrix& weights, const Epilogue& epilogue, Tensor out) const {
  const int first_input = weights.first_input;
  const bool in_place = takes_floats(dtype_) && (first_input | x.cols) % depth_step(dtype_) == 0;
  const int lead = in_place ? 0 : first_input % kGroup;
  Product product{.dtype = dtype_,
                  .b = panel_at(dtype_, weights, 0, first_input - lead),
                  .panel_stride = panel_stride(dtype_, weights.inputs),
                  .depth = in_place ? x.cols : round_up(lead + x.cols, kGroup)};
  product.a_stride = in_place ? x.stride : input_words(dtype_, product.depth);

  for (int first = 0; first < x.rows; first += product.rows) {
    product.rows = even_share(x.rows - first, kSlabRows, 1);
    const Tensor slab = x.slice_rows(first, product.rows);
    Word* inputs = in_place ? slab.data : room_for_inputs(slab.rows * product.a_stride);
    if (!in_place) {
      for_each_band(slab, [&](int row, int count) {
        convert_rows(dtype_, slab.slice_rows(row, count), lead, product.depth,
                     inputs + row * product.a_stride);
      });
    }
    product.a = inputs;
    multiply_in_blocks(pool_, product, epilogue, first, out);
  }
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
