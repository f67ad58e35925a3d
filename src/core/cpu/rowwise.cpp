// Operations that treat each row on its own: epilogues, norms, rotations and softmax.
#include <algorithm>
#include <cmath>

#include "cpu/kernels.h"
#include "cpu/row_math.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {
namespace {

template <Activation kActivation>
void finish_with(const float* sums, int count, const Epilogue& epilogue, int row, int col,
                 Tensor out) {
  const float* bias = epilogue.bias != nullptr ? epilogue.bias + col : nullptr;
  const float* gate = epilogue.gate ? epilogue.gate.row(row) + col : nullptr;
  const float* residual = epilogue.residual ? epilogue.residual.row(row) + col : nullptr;
  const float scale = epilogue.scale;
  float* to = out.row(row) + col;
  const auto plus = [](Vec a, Vec b) { return a + b; };
  for (int i = 0; i < count; i += kBundle) {
    const int left = count - i;
    Bundle values = each([=](Vec v) { return v * scale; }, load_bundle(sums + i, left));
    if (bias != nullptr) values = each(plus, values, load_bundle(bias + i, left));
    values = activate<kActivation>(values);
    if (gate != nullptr)
      values = each([](Vec a, Vec b) { return a * b; }, values, load_bundle(gate + i, left));
    if (residual != nullptr) values = each(plus, values, load_bundle(residual + i, left));
    store(values, to + i, left);
  }
}

void norm_row(const float* from, int size, const NormOp& op, int row, float* to) {
  const float mean = op.kind == NormKind::layer ? mean_of(from, size) : 0;
  float scale = 1;
  if (op.scale_in) {
    scale = *op.scale_in.row(row);
  } else if (op.kind != NormKind::none) {
    scale = std::sqrt(mean_square_around(mean, from, size) + op.epsilon);
  }
  if (op.scale_out) *op.scale_out.row(row) = scale;

  const float inverse = 1 / scale;
  const float* gain = op.gain;
  const float* bias = op.bias;
  const float offset = op.gain_offset == 0 ? -0.0F : op.gain_offset;  // Adding −0 changes no bit.
  for (int i = 0; i < size; i += kLanes) {
    Vec value = (load(from + i, size - i) - mean) * inverse;
    if (gain != nullptr) value *= load(gain + i, size - i) + offset;
    if (bias != nullptr) value += load(bias + i, size - i);
    store(value, to + i, size - i);
  }
}

void rotate_halves(float* x, const float* cos_sin, int pairs) {
  for (int i = 0; i < pairs; i += kLanes) {
    const int left = pairs - i;
    const Vec cosine = load(cos_sin + i, left);
    const Vec sine = load(cos_sin + pairs + i, left);
    const Vec a = load(x + i, left);
    const Vec b = load(x + pairs + i, left);
    store(a * cosine - b * sine, x + i, left);
    store(b * cosine + a * sine, x + pairs + i, left);
  }
}

void rotate_interleaved(float* x, const float* cos_sin, int pairs) {
  for (int i = 0; i < pairs; ++i, x += 2) {
    const float a = x[0];
    x[0] = a * cos_sin[i] - x[1] * cos_sin[pairs + i];
    x[1] = x[1] * cos_sin[i] + a * cos_sin[pairs + i];
  }
}

}  // namespace

void finish_row(const float* sums, int count, const Epilogue& epilogue, int row, int col,
                Tensor out) {
  using A = Activation;
  switch (epilogue.activation) {
    case A::none: return finish_with<A::none>(sums, count, epilogue, row, col, out);
    case A::relu: return finish_with<A::relu>(sums, count, epilogue, row, col, out);
    case A::gelu: return finish_with<A::gelu>(sums, count, epilogue, row, col, out);
    case A::gelu_tanh: return finish_with<A::gelu_tanh>(sums, count, epilogue, row, col, out);
    case A::silu: return finish_with<A::silu>(sums, count, epilogue, row, col, out);
    case A::tanh: return finish_with<A::tanh>(sums, count, epilogue, row, col, out);
  }
}

void Kernels::copy(Tensor from, Tensor to) const {
  for_each_row(from, [&](int row) { std::copy_n(from.row(row), from.cols, to.row(row)); });
}

void Kernels::elementwise(Tensor x, const Epilogue& epilogue, Tensor out) const {
  for_each_row(x, [&](int row) { finish_row(x.row(row), x.cols, epilogue, row, 0, out); });
}

void Kernels::sum_rows(Tensor x, const SumRowsOp& op, Tensor out) const {
  for_each_row(out, [&](int row) {
    std::fill_n(out.row(row), out.cols, 0.0F);
    for (int i = op.starts[row]; i < op.starts[row + 1]; ++i) {
      finish_row(x.row(op.terms[i].row), x.cols, {.residual = out, .scale = op.terms[i].weight},
                 row, 0, out);
    }
  });
}

void Kernels::norm(Tensor x, const NormOp& op, Tensor out) const {
  const int width = op.group > 0 ? op.group : x.cols;
  for_each_row(x, [&](int row) {
    for (int col = 0; col < x.cols; col += width) {
      norm_row(x.row(row) + col, width, op, row, out.row(row) + col);
    }
  });
}

void Kernels::rotate(Tensor x, const RotaryOp& op) const {
  const auto rotate_head = op.pairing == Pairing::halves ? rotate_halves : rotate_interleaved;
  for_each_row(x, [&](int row) {
    for (int head = 0; head < x.cols; head += op.head_dim) {
      rotate_head(x.row(row) + head, op.cos_sin.row(row), op.cos_sin.cols / 2);
    }
  });
}

void Kernels::softmax(Tensor x, Tensor out) const {
  for_each_row(x, [&](int row) { softmax_row(x.row(row), x.cols, out.row(row)); });
}

void Kernels::log_sum_exp(Tensor x, Tensor out) const {
  for_each_row(x, [&](int row) {
    const float largest = largest_of(x.row(row), x.cols);
    const double sum = sum_of_exps(x.row(row), x.cols, largest, nullptr);
    *out.row(row) = static_cast<float>(largest + std::log(sum));
  });
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
