#include "ops/backend.h"

#include <algorithm>

namespace clearhead {

void Backend::copy(Tensor from, Tensor to) const {
  for (int row = 0; row < from.rows; ++row) std::copy_n(from.row(row), from.cols, to.row(row));
}

void Backend::grouped_linear(Tensor x, const GroupedLinearOp& op, Tensor out) const {
  for (const RowGroup& group : op.groups) {
    for (int row = group.first_row; row < group.first_row + group.rows; ++row) {
      Epilogue own = op.epilogue;
      if (own.gate) own.gate = own.gate.slice_rows(row, 1);
      if (own.residual) own.residual = own.residual.slice_rows(row, 1);
      linear(x.slice_rows(op.sources.empty() ? row : op.sources[row], 1), group.matrix, own,
             out.slice_rows(row, 1));
    }
  }
}

void Backend::sum_rows(Tensor x, const SumRowsOp& op, Tensor out) const {
  backward().clear(out);
  for (int row = 0; row < out.rows; ++row) {
    const Tensor sum = out.slice_rows(row, 1);
    for (int i = op.starts[row]; i < op.starts[row + 1]; ++i) {
      elementwise(x.slice_rows(op.terms[i].row, 1), {.residual = sum, .scale = op.terms[i].weight},
                  sum);
    }
  }
}

void Backend::edit(Tensor x, const EditOp& op) const {
  const int step = op.value.cols == 1 ? 0 : 1;
  for (int row = 0; row < x.rows; ++row) {
    const float* value = op.value.row(row);
    for (float& element : std::span(x.row(row), x.cols)) {
      if (op.kind == EditKind::replace) {
        element = *value;
      } else if (element != kMasked) {  // Scaling a masked score by 0 would give NaN.
        element = op.kind == EditKind::add ? element + *value : element * *value;
      }
      value += step;
    }
  }
}

const float* upload(std::vector<float> values, const Backend& backend, Arena& arena) {
  const Tensor target = arena.tensor(1, static_cast<int>(values.size()));
  backend.copy(Tensor::dense(values.data(), 1, target.cols), target);
  return target.data;
}

Matrix pack_rows(const Backend& backend, Tensor rows, bool transposed, Arena& arena) {
  const auto read = [&](int first, int count, float* into) {
    for (int row = first; row < first + count; ++row)
      into = std::copy_n(rows.row(row), rows.cols, into);
  };
  return backend.pack({.outputs = transposed ? rows.cols : rows.rows,
                       .inputs = transposed ? rows.rows : rows.cols,
                       .transposed = transposed,
                       .read = read,
                       .format = Dtype::f32},
                      arena);
}

std::vector<float> to_host(const Backend& backend, const float* vector, int size, float absent) {
  std::vector<float> host(size, absent);
  if (vector != nullptr) {
    backend.copy(Tensor::dense(const_cast<float*>(vector), 1, size),
                 Tensor::dense(host.data(), 1, size));
  }
  return host;
}

std::vector<float> rows_to_host(const Backend& backend, const Matrix& matrix,
                                std::span<const int> rows) {
  std::vector<float> host(rows.size() * matrix.inputs);
  const Tensor to = Tensor::dense(host.data(), static_cast<int>(rows.size()), matrix.inputs);
  if (backend.shares_host_memory()) {
    backend.lookup(matrix, rows, to);
    return host;
  }
  Arena arena = backend.make_arena();
  const Tensor staged = arena.tensor(to.rows, to.cols);
  backend.lookup(matrix, rows, staged);
  backend.copy(staged, to);
  return host;
}

}  // namespace clearhead
