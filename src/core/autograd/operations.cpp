// Each operation, and below it the chain rule's step for it: from dy, the gradient of its result,
// to those of its inputs.
#include "autograd/operations.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace clearhead {

void Operations::accumulate(Tensor x, Tensor more, Tensor factor) const {
  const Target dx = tape_->target(x);
  backend_->elementwise(more, {.gate = factor, .residual = dx.add ? dx.tensor : Tensor{}},
                        dx.tensor);
}

void Operations::accumulate_from(Tensor x, FunctionRef<void(Tensor)> write) const {
  if (!x) return write({});
  const Target dx = tape_->target(x);
  const Tensor room = dx.add ? tape_->scratch(x.rows, x.cols) : dx.tensor;
  write(room);
  if (dx.add) accumulate(x, room);
}

void Operations::bias_backward(const float* bias, Tensor dy) const {
  const Tensor d_bias = Tensor::dense(tape_->gradient_of(bias), 1, dy.cols);
  for (int row = 0; d_bias && row < dy.rows; ++row) {
    backend_->elementwise(dy.slice_rows(row, 1), {.residual = d_bias}, d_bias);
  }
}

Tensor Operations::lookup(const Matrix& table, std::span<const int> ids, float scale) const {
  const Tensor y = arena_->tensor(static_cast<int>(ids.size()), table.inputs);
  backend_->lookup(table, ids, y);
  if (scale != 1) backend_->elementwise(y, {.scale = scale}, y);
  if (tape_ == nullptr) return y;

  tape_->record(
      y, [*this, table, scale, rows = std::vector(ids.begin(), ids.end())](Tensor dy) mutable {
        WeightGradients::OfMatrix* d_table = tape_->gradient_of(table);
        if (d_table == nullptr) return;
        if (!std::exchange(d_table->written, true)) backward().clear_matrix(d_table->twin);
        if (scale != 1) backend_->elementwise(dy, {.scale = scale}, dy);
        std::ranges::replace(rows, d_table->fixed_row, -1);
        backward().lookup_backward(dy, rows, d_table->twin);
      });
  return y;
}

Tensor Operations::copy(Tensor x) const {
  const Tensor y = arena_->tensor(x.rows, x.cols);
  backend_->copy(x, y);
  if (tape_ != nullptr) tape_->record(y, [*this, x, y](Tensor) { tape_->pass_on(y, x); });
  return y;
}

Tensor Operations::add(Tensor a, Tensor b) const {
  const Tensor y = arena_->tensor(a.rows, a.cols);
  backend_->elementwise(a, {.residual = b}, y);
  if (tape_ == nullptr) return y;

  tape_->record(y, [*this, a, b, y](Tensor dy) {
    accumulate(a, dy);
    tape_->pass_on(y, b);
  });
  return y;
}

Tensor Operations::linear(Tensor x, const LinearWeights& weights, Epilogue then) const {
  // An activation's backward needs its input, so on a tape it is not fused. Nor is it before an
  // adapter's share has been added.
  const bool is_fused = tape_ == nullptr && weights.adapter == nullptr;
  if (!is_fused && then.scale != 1) {
    then.bias = weights.bias;
    return finish(linear(x, {weights.matrix, nullptr, weights.adapter}), then);
  }
  if (!is_fused && (then.activation != Activation::none || then.gate)) {
    then.bias = nullptr;
    return finish(linear(x, weights), then);
  }
  const Tensor y = arena_->tensor(x.rows, weights.matrix.outputs);
  then.bias = weights.bias;
  backend_->linear(x, weights.matrix, then, y);
  if (tape_ != nullptr) {
    tape_->record(y, [*this, x, weights, y, residual = then.residual](Tensor dy) {
      linear_backward(x, weights, dy);
      if (residual) tape_->pass_on(y, residual);
    });
  }
  if (weights.adapter != nullptr) add_low_rank(x, *weights.adapter, y);
  return y;
}

void Operations::add_low_rank(Tensor x, const LowRank& adapter, Tensor y) const {
  const Tensor narrow =
      linear(x, {adapter.a}, {.scale = adapter.scale});  // [T, projections · rank]
  int rank_col = 0;
  int output = 0;
  for (const Matrix& b : adapter.b) {
    const Tensor own = narrow.slice_cols(std::exchange(rank_col, rank_col + b.inputs), b.inputs);
    const Tensor out = y.slice_cols(std::exchange(output, output + b.outputs), b.outputs);
    backend_->linear(own, b, {.residual = out}, out);
    if (tape_ != nullptr)
      tape_->record([*this, own, b, out] { linear_backward(own, {b}, tape_->gradient(out)); });
  }
}

void Operations::linear_backward(Tensor x, const LinearWeights& weights, Tensor dy) const {
  backward().linear_backward(dy, weights.matrix, tape_->target(x));
  if (WeightGradients::OfMatrix* d_matrix = tape_->gradient_of(weights.matrix)) {
    backward().weights_backward(x, dy, d_matrix->twin, std::exchange(d_matrix->written, true),
                                tape_->gradient_of(weights.bias));
  } else {
    bias_backward(weights.bias, dy);
  }
}

Tensor Operations::finish(Tensor x, const Epilogue& then) const {
  if (tape_ == nullptr) {
    backend_->elementwise(x, then, x);
    return x;
  }
  if (then.scale != 1 || then.bias != nullptr) x = taped_affine(x, then.scale, then.bias);
  if (then.activation != Activation::none || then.gate) {
    x = taped_activation(x, then.activation, then.gate);
  }
  return then.residual ? add(x, then.residual) : x;
}

Tensor Operations::taped_affine(Tensor x, float scale, const float* bias) const {
  const Tensor y = arena_->tensor(x.rows, x.cols);
  backend_->elementwise(x, {.bias = bias, .scale = scale}, y);

  tape_->record(y, [*this, x, y, scale, bias](Tensor dy) {
    bias_backward(bias, dy);
    backend_->elementwise(dy, {.scale = scale}, dy);
    tape_->pass_on(y, x);
  });
  return y;
}

Tensor Operations::taped_activation(Tensor x, Activation activation, Tensor gate) const {
  const Tensor y = arena_->tensor(x.rows, x.cols);
  backend_->elementwise(x, {.activation = activation, .gate = gate}, y);

  tape_->record(y, [*this, x, y, activation, gate](Tensor dy) {
    accumulate_from(gate, [&](Tensor d_gate) {
      backward().activation_backward(x, activation, gate, dy, d_gate);
    });
    tape_->pass_on(y, x);
  });
  return y;
}

Tensor Operations::norm(Tensor x, const NormOp& op) const {
  const Tensor y = arena_->tensor(x.rows, x.cols);
  backend_->norm(x, op, y);
  if (tape_ == nullptr) return y;

  tape_->record(y, [*this, x, op](Tensor dy) {
    accumulate_from(op.scale_in, [&](Tensor d_scale) {
      backward().norm_backward(
          x, op, dy,
          {tape_->target(x), tape_->gradient_of(op.gain), tape_->gradient_of(op.bias), d_scale});
    });
  });
  return y;
}

Tensor Operations::norm_scale(Tensor x, NormOp op) const {
  op.scale_out = arena_->tensor(x.rows, 1);
  const ArenaScope scope(*arena_);
  backend_->norm(x, op, arena_->tensor(x.rows, x.cols));
  if (tape_ == nullptr) return op.scale_out;

  tape_->record(op.scale_out, [*this, x, op](Tensor d_scale) {
    backward().norm_backward(x, op, {}, {.x = tape_->target(x), .scale = d_scale});
  });
  return op.scale_out;
}

Tensor Operations::select_rows(Tensor x, std::span<const int> rows) const {
  const Tensor y = arena_->tensor(static_cast<int>(rows.size()), x.cols);
  for (int i = 0; i < y.rows; ++i) backend_->copy(x.slice_rows(rows[i], 1), y.slice_rows(i, 1));
  if (tape_ == nullptr) return y;

  tape_->record(y, [*this, x, rows = std::vector(rows.begin(), rows.end())](Tensor dy) {
    for (int i = 0; i < dy.rows; ++i) accumulate(x.slice_rows(rows[i], 1), dy.slice_rows(i, 1));
  });
  return y;
}

void Operations::rotate(Tensor x, const RotaryOp& op) const {
  backend_->rotate(x, op);
  if (tape_ == nullptr) return;

  RotaryOp inverse = op;  // The gradient rotates the other way.
  inverse.cos_sin = tape_->scratch(x.rows, op.cos_sin.cols);
  backend_->copy(op.cos_sin.slice_rows(0, x.rows), inverse.cos_sin);
  const Tensor sines = inverse.cos_sin.slice_cols(op.cos_sin.cols / 2, op.cos_sin.cols / 2);
  backend_->elementwise(sines, {.scale = -1}, sines);
  tape_->record([*this, x, inverse] { backend_->rotate(tape_->gradient(x), inverse); });
}

void Operations::edit(Tensor x, const EditOp& op) const {
  if (tape_ == nullptr) return backend_->edit(x, op);
  const bool value_on_tape = tape_->holds(op.value.slice_rows(0, 1));
  if (value_on_tape && (op.value.stride == 0 || op.value.cols != x.cols)) {
    throw std::logic_error("an edit's value that is on the tape cannot be broadcast");
  }
  Tensor before;
  if (value_on_tape && op.kind == EditKind::scale) {
    before = tape_->scratch(x.rows, x.cols);
    backend_->copy(x, before);
  }
  backend_->edit(x, op);

  tape_->record([*this, x, op, value_on_tape, before] {
    const Tensor dx = tape_->gradient(x);
    if (value_on_tape) accumulate(op.value, dx, before);
    if (op.kind == EditKind::scale) backend_->edit(dx, op);
    if (op.kind == EditKind::replace) backward().clear(dx);
  });
}

void Operations::dropout(Tensor x, float rate, std::vector<uint64_t> row_keys) const {
  backward().dropout(x, {rate, row_keys});
  tape_->record([*this, x, rate, keys = std::move(row_keys)] {
    backward().dropout(tape_->gradient(x), {rate, keys});
  });
}

}  // namespace clearhead
