#include "cpu/panels.h"

#include <algorithm>
#include <vector>

#include "cpu/kernels.h"
#include "cpu/transpose.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {
namespace {

/// Packs the group of one panel that starts at `output` and `input`. Its part of the stored rows
/// may be cut short.
void pack_group(const Matrix& matrix, int output, int input, Tensor stored, bool rows_are_inputs) {
  const Dtype dtype = matrix.format;
  const Panels panels(matrix);
  Word* to = panels.at(output, input);
  alignas(64) float staged[kGroup * kPanel];
  float* floats = dtype == Dtype::f32 ? to : staged;
  if (stored.rows * stored.cols < kGroup * kPanel) std::fill_n(floats, kGroup * kPanel, 0.0F);
  if (rows_are_inputs) {
    for (int i = 0; i < stored.rows; ++i) {
      copy_padded(stored.row(i), stored.cols, floats + i * kPanel);
    }
  } else {
    transpose(stored, floats, kPanel);
  }

  for (size_t i = 0; i < matrix.outliers.size(); ++i) {
    const int row = matrix.outliers[i] - input;
    if (row < 0 || row >= kGroup) continue;
    std::copy_n(floats + row * kPanel, kPanel, panels.outliers(output) + i * kPanel);
    std::fill_n(floats + row * kPanel, kPanel, 0.0F);
  }

  if (dtype == Dtype::int8) quantize_weights(floats, to);
  if (dtype != Dtype::bf16) return;
  for (int i = 0; i < kGroup; i += 2) {
    for (int j = 0; j < kPanel; j += kLanes, to += kLanes) {
      store(pair_up(load(floats + i * kPanel + j), load(floats + (i + 1) * kPanel + j)), to);
    }
  }
}

/// The reverse, for the first `count` inputs of one column.
void unpack_group(Dtype dtype, const Word* from, int col, int count, float* to) {
  float floats[kGroup];
  if (dtype == Dtype::int8) {
    restore_weights(from, col, floats);
  } else if (dtype == Dtype::bf16) {
    for (int i = 0; i < count; ++i) floats[i] = widen(splat(from[i / 2 * kPanel + col]), i % 2)[0];
  } else {
    for (int i = 0; i < count; ++i) floats[i] = from[i * kPanel + col];
  }
  std::copy_n(floats, count, to);
}

}  // namespace

Matrix Kernels::pack(const MatrixSource& source, Arena& arena) const {
  const bool by_input = source.transposed;
  const Dtype format = source.format.value_or(dtype_);
  const bool plain = !by_input && (source.exact || (source.lookup_only && format == Dtype::f32));
  Matrix matrix{nullptr, source.outputs, source.inputs, plain ? kInFloatRows : kInPanels};
  matrix.format = plain ? Dtype::f32 : format;
  if (!plain && !source.outliers.empty()) {
    auto* kept = reinterpret_cast<int*>(arena.bytes(sizeof(int) * source.outliers.size()));
    matrix.outliers = {kept, std::ranges::copy(source.outliers, kept).out};
  }
  Word* words = arena.floats(floats_in(matrix));
  matrix.data = words;

  const int stored_rows = by_input ? source.inputs : source.outputs;
  const int stored_cols = by_input ? source.outputs : source.inputs;
  const int row_step = by_input ? kGroup : kPanel;
  const int col_step = by_input ? kPanel : kGroup;
  // Each thread takes one run of rows, so that no two wait on the same fresh page.
  const int share = round_up(ceil_div(stored_rows, pool_.threads()), row_step);
  pool_.run(ceil_div(stored_rows, share), [&](int task) {
    const int begin = task * share;
    const int end = std::min(stored_rows, begin + share);
    if (plain) return source.read(begin, end - begin, words + std::ptrdiff_t{begin} * stored_cols);

    std::vector<float> buffer(static_cast<size_t>(row_step) * stored_cols);
    for (int row = begin; row < end; row += row_step) {
      const Tensor rows = Tensor::dense(buffer.data(), std::min(row_step, end - row), stored_cols);
      source.read(row, rows.rows, rows.data);
      for (int col = 0; col < stored_cols; col += col_step) {
        pack_group(matrix, by_input ? col : row, by_input ? row : col,
                   rows.slice_cols(col, std::min(col_step, stored_cols - col)), by_input);
      }
    }
  });
  return matrix;
}

void unpack_row(const Matrix& matrix, int output, int first, int count, float* to) {
  if (matrix.layout == kInFloatRows) {
    std::copy_n(
        static_cast<const float*>(matrix.data) + std::ptrdiff_t{output} * matrix.inputs + first,
        count, to);
    return;
  }
  const Panels panels(matrix);
  for (int i = 0; i < count; i += kGroup) {
    unpack_group(matrix.format, panels.at(output, first + i), output % kPanel,
                 std::min(kGroup, count - i), to + i);
  }
  for (size_t i = 0; i < matrix.outliers.size(); ++i) {
    const int col = matrix.outliers[i] - first;
    if (col >= 0 && col < count) to[col] = panels.outliers(output)[i * kPanel + output % kPanel];
  }
}

Matrix Kernels::from_output(Matrix matrix, int first) const {
  static_assert(kOutputStep % kPanel == 0);
  matrix.data = Panels(matrix).outliers(first);
  matrix.outputs -= first;
  return matrix;
}

void Kernels::lookup(const Matrix& table, std::span<const int> ids, Tensor out) const {
  for_each_row(out, [&](int row) { unpack_row(table, ids[row], 0, table.inputs, out.row(row)); });
}

size_t Kernels::floats_in(const Matrix& matrix) const {
  if (matrix.layout == kInFloatRows) return size_t{1} * matrix.outputs * matrix.inputs;
  return ceil_div(matrix.outputs, kPanel) * Panels(matrix).stride();
}

// Ids repeat, so the tasks share out the columns.
void Kernels::lookup_backward(Tensor dy, std::span<const int> ids, const Matrix& d_table) const {
  const Panels panels(d_table);
  const bool plain = d_table.layout == kInFloatRows;
  const std::ptrdiff_t step = plain ? 1 : kPanel;
  pool_.run(ceil_div(dy.cols, kGroup), [&](int task) {
    const int first = task * kGroup;
    const int count = std::min(kGroup, dy.cols - first);
    for (int row = 0; row < dy.rows; ++row) {
      const int id = ids[row];
      if (id < 0) continue;
      float* to = plain ? panels.at(0, 0) + std::ptrdiff_t{id} * dy.cols + first
                        : panels.at(id, first) + id % kPanel;
      const float* from = dy.row(row) + first;
      for (int i = 0; i < count; ++i) to[i * step] += from[i];
    }
  });
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
