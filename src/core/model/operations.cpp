// Each operation, and below it the chain rule's step for it: from dy, the gradient of its result,
// to those of its inputs.
#include "model/operations.h"

#include <algorithm>
#include <utility>

namespace clearhead {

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

Tensor Operations::add(Tensor a, Tensor b) const {
  const Tensor y = arena_->tensor(a.rows, a.cols);
  backend_->elementwise(a, {.residual = b}, y);
  if (tape_ == nullptr) return y;

  tape_->record(y, [*this, a, b, y](Tensor dy) {
    const Target da = tape_->target(a);
    backend_->elementwise(dy, {.residual = da.add ? da.tensor : Tensor{}}, da.tensor);
    tape_->pass_on(y, b);
  });
  return y;
}

Tensor Operations::linear(Tensor x, const LinearWeights& weights, Epilogue then) const {
  // An activation's backward needs its input, so on a tape it is not fused.
  if (tape_ != nullptr && (then.activation != Activation::none || then.gate)) {
    return finish(linear(x, weights), then);
  }
  const Tensor y = arena_->tensor(x.rows, weights.matrix.outputs);
  then.bias = weights.bias;
  backend_->linear(x, weights.matrix, then, y);
  if (tape_ == nullptr) return y;

  tape_->record(y, [*this, x, weights, y, residual = then.residual](Tensor dy) {
    linear_backward(x, weights, dy);
    if (residual) tape_->pass_on(y, residual);
  });
  return y;
}

void Operations::linear_backward(Tensor x, const LinearWeights& weights, Tensor dy) const {
  backward().linear_backward(dy, weights.matrix, tape_->target(x));
  if (WeightGradients::OfMatrix* d_matrix = tape_->gradient_of(weights.matrix)) {
    backward().weights_backward(x, dy, d_matrix->twin, std::exchange(d_matrix->written, true),
                                tape_->gradient_of(weights.bias));
  }
}

Tensor Operations::finish(Tensor x, const Epilogue& then) const {
  if (tape_ == nullptr) {
    backend_->elementwise(x, then, x);
    return x;
  }
  if (then.activation == Activation::none && !then.gate)
    return then.residual ? add(x, then.residual) : x;
  const Tensor y = arena_->tensor(x.rows, x.cols);
  backend_->elementwise(x, {.activation = then.activation, .gate = then.gate}, y);

  tape_->record(y, [*this, x, y, then](Tensor dy) {
    const Tensor d_gate =
        then.gate ? tape_->target(then.gate).tensor : Tensor{};  // It has no other use.
    backward().activation_backward(x, then.activation, then.gate, dy, d_gate);
    tape_->pass_on(y, x);
  });
  return finish(y, {.residual = then.residual});
}

Tensor Operations::norm(Tensor x, const NormOp& op) const {
  const Tensor y = arena_->tensor(x.rows, x.cols);
  backend_->norm(x, op, y);
  if (tape_ == nullptr) return y;

  tape_->record(y, [*this, x, op](Tensor dy) {
    backward().norm_backward(
        x, op, dy,
        {tape_->target(x), tape_->gradient_of(op.gain), tape_->gradient_of(op.bias),
         op.scale_in ? tape_->target(op.scale_in).tensor : Tensor{}});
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
    for (int i = 0; i < dy.rows; ++i) {
      const Tensor dx = tape_->gradient(x.slice_rows(rows[i], 1));
      backend_->elementwise(dy.slice_rows(i, 1), {.residual = dx}, dx);
    }
  });
  return y;
}

void Operations::rotate(Tensor x, const RotaryOp& op) const {
  backend_->rotate(x, op);
  if (tape_ == nullptr) return;

  tape_->record([*this, x, back = op]() mutable {  // The gradient turns the other way.
    const Tensor turns = std::exchange(back.turns, tape_->scratch(x.rows, back.turns.cols));
    backend_->copy(turns, back.turns);
    const Tensor sines = back.turns.slice_cols(turns.cols / 2, turns.cols / 2);
    backend_->elementwise(sines, {.scale = -1}, sines);
    backend_->rotate(tape_->gradient(x), back);
  });
}

void Operations::dropout(Tensor x, float rate, std::vector<uint64_t> row_keys) const {
  backward().dropout(x, {rate, row_keys});
  tape_->record([*this, x, rate, keys = std::move(row_keys)] {
    backward().dropout(tape_->gradient(x), {rate, keys});
  });
}

}  // namespace clearhead
