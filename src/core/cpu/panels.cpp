#include "cpu/panels.h"

#include <algorithm>
#include <new>
#include <vector>

#include "cpu/kernels.h"
#include "cpu/transpose.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {
namespace {

/// Copies the part of a panel that starts at `output` and `input` as [depth][kPanel], and moves its
/// outliers to their own place. `stored` may be cut short.
void stage_panel(const Matrix& matrix, int output, int input, int depth, Tensor stored,
                 bool rows_are_inputs, float* floats) {
  if (stored.rows * stored.cols < depth * kPanel) std::fill_n(floats, depth * kPanel, 0.0F);
  if (rows_are_inputs) {
    for (int i = 0; i < stored.rows; ++i) {
      copy_padded(stored.row(i), stored.cols, floats + i * kPanel);
    }
  } else {
    transpose(stored, floats, kPanel);
  }

  for (size_t i = 0; i < matrix.outliers.size(); ++i) {
    const int row = matrix.outliers[i] - input;
    if (row < 0 || row >= depth) continue;
    std::copy_n(floats + row * kPanel, kPanel, Panels(matrix).outliers(output) + i * kPanel);
    std::fill_n(floats + row * kPanel, kPanel, 0.0F);
  }
}

constexpr int kSuperblock = kSuperblockGroups * kCodeGroup;

void pack_superblock(const Matrix& matrix, int output, int input, Tensor stored,
                     bool rows_are_inputs) {
  const int depth = std::min(kSuperblock, round_up(matrix.inputs, kGroup) - input);
  alignas(64) float floats[kSuperblock * kPanel];
  stage_panel(matrix, output, input, depth, stored, rows_are_inputs, floats);
  alignas(64) UnpackedGroups groups[kSuperblockGroups];
  choose_codes(matrix.quantization, floats, depth / kCodeGroup, groups);
  for (int i = 0; i < depth / kCodeGroup; ++i)
    pack_codes(matrix.quantization, groups[i], input / kCodeGroup + i,
               Panels(matrix).at(output, 0));
}

void pack_group(const Matrix& matrix, int output, int input, Tensor stored, bool rows_are_inputs) {
  const Dtype dtype = matrix.format;
  Word* to = Panels(matrix).at(output, input);
  alignas(64) float staged[kGroup * kPanel];
  float* floats = dtype == Dtype::f32 ? to : staged;
  stage_panel(matrix, output, input, kGroup, stored, rows_are_inputs, floats);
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

/// Packs stored rows [begin, end), which start at a multiple of `step`.
void pack_floats(const MatrixSource& source, const Matrix& matrix, int begin, int end, int step) {
  const bool by_input = source.transposed;
  const auto pack = matrix.quantization ? pack_superblock : pack_group;
  const int cols = by_input ? source.outputs : source.inputs;
  const int col_step = by_input ? kPanel : matrix.quantization ? kSuperblock : kGroup;
  std::vector<float> buffer(static_cast<size_t>(step) * cols);
  for (int row = begin; row < end; row += step) {
    const Tensor rows = Tensor::dense(buffer.data(), std::min(step, end - row), cols);
    source.read(row, rows.rows, rows.data);
    for (int col = 0; col < cols; col += col_step) {
      pack(matrix, by_input ? col : row, by_input ? row : col,
           rows.slice_cols(col, std::min(col_step, cols - col)), by_input);
    }
  }
}

/// The same for weights that are quantised already. Outliers keep their codes, which meet zeros.
void pack_stored_codes(const MatrixSource& source, const Matrix& matrix, int begin, int end) {
  const Panels panels(matrix);
  const int groups = source.inputs / kCodeGroup;
  std::vector<QuantizedGroup> buffer(static_cast<size_t>(kPanel) * groups);
  for (int output = begin; output < end; output += kPanel) {
    const int count = std::min(kPanel, end - output);
    source.read_groups(output, count, buffer.data());
    const Tensor rows =
        Tensor::dense(reinterpret_cast<Word*>(buffer.data()), count, groups * kUnpackedWords);
    for (int group = 0; group < round_up(source.inputs, kGroup) / kCodeGroup; ++group) {
      alignas(64) UnpackedGroups unpacked;
      if (count < kPanel || group >= groups) std::ranges::fill(unpacked, 0.0F);
      if (group < groups)
        transpose(rows.slice_cols(group * kUnpackedWords, kUnpackedWords), unpacked, kPanel);
      pack_codes(matrix.quantization, unpacked, group, panels.at(output, 0));
    }
    float* kept = panels.outliers(output);
    for (const int input : matrix.outliers) {
      for (int i = 0; i < kPanel; ++i) {
        float weights[kCodeGroup];
        if (i < count)
          matrix.quantization.dequantize(buffer[i * groups + input / kCodeGroup], weights);
        *kept++ = i < count ? weights[input % kCodeGroup] : 0;
      }
    }
  }
}

}  // namespace

Matrix Kernels::pack_parts(std::span<const MatrixSource> parts, Arena& arena) const {
  Matrix matrix = pack(parts[0], arena);
  if (parts.size() == 1) return matrix;
  matrix.rest = new (arena.bytes(sizeof(Matrix))) Matrix(pack_parts(parts.subspan(1), arena));
  matrix.outputs += matrix.rest->outputs;
  return matrix;
}

Matrix Kernels::pack(const MatrixSource& source, Arena& arena) const {
  if (!source.parts.empty()) return pack_parts(source.parts, arena);
  const bool by_input = source.transposed;
  const Dtype format = source.format.value_or(dtype_);
  const bool plain = !by_input && (source.exact || (source.lookup_only && format == Dtype::f32));
  Matrix matrix{nullptr, source.outputs, source.inputs, plain ? kInFloatRows : kInPanels};
  matrix.format = plain ? Dtype::f32 : format;
  if (matrix.format == Dtype::int4)
    matrix.quantization = source.quantization ? source.quantization : own_quantization(4);
  if (!plain && !source.outliers.empty()) {
    auto* kept = reinterpret_cast<int*>(arena.bytes(sizeof(int) * source.outliers.size()));
    matrix.outliers = {kept, std::ranges::copy(source.outliers, kept).out};
  }
  Word* words = arena.floats(floats_in(matrix));
  matrix.data = words;

  const int rows = by_input ? source.inputs : source.outputs;
  const int step = !by_input ? kPanel : matrix.quantization ? kSuperblock : kGroup;
  // Each thread takes one run of rows, so that no two wait on the same fresh page.
  const int share = round_up(ceil_div(rows, pool_.threads()), step);
  pool_.run(ceil_div(rows, share), [&](int task) {
    const int begin = task * share;
    const int end = std::min(rows, begin + share);
    if (plain)
      return source.read(begin, end - begin, words + std::ptrdiff_t{begin} * source.inputs);
    if (source.read_groups) return pack_stored_codes(source, matrix, begin, end);
    pack_floats(source, matrix, begin, end, step);
  });
  return matrix;
}

void unpack_row(const Matrix& matrix, int output, int first, int count, float* to) {
  if (output >= matrix.own_outputs())
    return unpack_row(*matrix.rest, output - matrix.own_outputs(), first, count, to);
  if (matrix.layout == kInFloatRows) {
    std::copy_n(
        static_cast<const float*>(matrix.data) + std::ptrdiff_t{output} * matrix.inputs + first,
        count, to);
    return;
  }
  const Panels panels(matrix);
  for (int i = 0; i < count && matrix.quantization; i += kCodeGroup) {
    float weights[kCodeGroup];
    restore_codes(matrix.quantization, panels.at(output, 0), (first + i) / kCodeGroup,
                  output % kPanel, weights);
    std::copy_n(weights, std::min(kCodeGroup, count - i), to + i);
  }
  for (int i = 0; i < count && !matrix.quantization; i += kGroup) {
    unpack_group(matrix.format, panels.at(output, first + i), output % kPanel,
                 std::min(kGroup, count - i), to + i);
  }
  for (size_t i = 0; i < matrix.outliers.size(); ++i) {
    const int col = matrix.outliers[i] - first;
    if (col >= 0 && col < count) to[col] = panels.outliers(output)[i * kPanel + output % kPanel];
  }
}

Matrix Kernels::from_output(Matrix matrix, int first) const {
  if (first >= matrix.own_outputs()) return from_output(*matrix.rest, first - matrix.own_outputs());
  matrix.data = Panels(matrix).outliers(first);
  matrix.outputs -= first / kPanel * kPanel;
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
