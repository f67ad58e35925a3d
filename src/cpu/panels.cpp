#include "cpu/panels.h"

#include <algorithm>
#include <vector>

#include "cpu/kernels.h"
#include "cpu/transpose.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {
namespace {

/// Packs one group of one panel from its part of the stored rows, which may be cut short.
void pack_group(Dtype dtype, Tensor stored, bool rows_are_inputs, Word* to) {
  alignas(64) float staged[kGroup * kPanel];
  float* floats = dtype == Dtype::f32 ? to : staged;
  if (stored.rows * stored.cols < kGroup * kPanel) std::fill_n(floats, kGroup * kPanel, 0.0F);
  if (rows_are_inputs) {
    for (int i = 0; i < stored.rows; ++i) {
      for (int j = 0; j < stored.cols; j += kLanes) {
        store(load(stored.row(i) + j, stored.cols - j), floats + i * kPanel + j);
      }
    }
  } else {
    transpose(stored, floats, kPanel);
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
  const bool plain = !by_input && (source.exact || (source.lookup_only && dtype_ == Dtype::f32));
  Word* words =
      arena.floats(plain ? size_t{1} * source.outputs * source.inputs
                         : ceil_div(source.outputs, kPanel) * panel_stride(dtype_, source.inputs));
  const Matrix matrix{words, source.outputs, source.inputs, plain ? kInFloatRows : kInPanels};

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
        const Word* to =
            by_input ? panel_at(dtype_, matrix, col, row) : panel_at(dtype_, matrix, row, col);
        pack_group(dtype_, rows.slice_cols(col, std::min(col_step, stored_cols - col)), by_input,
                   const_cast<Word*>(to));
      }
    }
  });
  return matrix;
}

void Kernels::lookup(const Matrix& table, std::span<const int> ids, Tensor out) const {
  for_each_row(out, [&](int row) {
    const int id = ids[row];
    if (table.layout == kInFloatRows) {
      std::copy_n(static_cast<const float*>(table.data) + std::ptrdiff_t{id} * table.inputs,
                  table.inputs, out.row(row));
      return;
    }
    for (int input = 0; input < table.inputs; input += kGroup) {
      unpack_group(dtype_, panel_at(dtype_, table, id, input), id % kPanel,
                   std::min(kGroup, table.inputs - input), out.row(row) + input);
    }
  });
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
