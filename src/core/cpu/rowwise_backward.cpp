// The backward of the operations that treat each row on its own, with dropout and the loss.
#include <algorithm>
#include <cmath>
#include <vector>

#include "base/random.h"
#include "cpu/blocks.h"
#include "cpu/kernels.h"
#include "cpu/row_math.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {
namespace {

/// The derivative of x · sigmoid(u), given u and du/dx.
[[gnu::always_inline]] inline Bundle gated_slope(const Bundle& x, const Bundle& u,
                                                 const Bundle& du) {
  const Bundle sigmoid = each([](Vec power) { return 1 / (1 + power); },
                              bounded_exp2(each([](Vec v) { return v * -kLog2E; }, u)));
  return each([](Vec v, Vec s, Vec d) { return mul_add(s * (1 - s) * v, d, s); }, x, sigmoid, du);
}

template <Activation kActivation>
[[gnu::always_inline]] inline Bundle slope(const Bundle& x) {
  const Bundle one = each([](Vec) { return splat(1); }, x);
  if constexpr (kActivation == Activation::relu)
    return each([](Vec v) { return v > 0 ? splat(1) : Vec{}; }, x);
  if constexpr (kActivation == Activation::tanh)
    return each([](Vec y) { return 1 - y * y; }, activate<kActivation>(x));
  if constexpr (kActivation == Activation::silu) return gated_slope(x, x, one);
  if constexpr (kActivation == Activation::gelu_tanh) {
    constexpr float kLinear = 2 * 0.7978845608F;
    constexpr float kCubic = kLinear * 0.044715F;
    return gated_slope(
        x, each([](Vec v) { return v * mul_add(v * v, splat(kCubic), splat(kLinear)); }, x),
        each([](Vec v) { return mul_add(v * v, splat(3 * kCubic), splat(kLinear)); }, x));
  }
  if constexpr (kActivation == Activation::gelu) {  // Φ(x) + x · φ(x).
    constexpr float kPeak = 0.3989422804F;
    const Bundle distance = distance_from_zero(x);
    const Bundle bell = exp2(each([](Vec v) { return v * v * (-kLog2E / 2); }, distance));
    return each([](Vec v, Vec tail,
                   Vec height) { return mul_add(v * kPeak, height, v > 0 ? 1 - tail : tail); },
                x, normal_tail(distance), bell);
  }
  return one;
}

template <Activation kActivation>
void activation_row_backward(const float* x, int size, const float* gate, float* dy,
                             float* d_gate) {
  const auto times = [](Vec a, Vec b) { return a * b; };
  for (int i = 0; i < size; i += kBundle) {
    const int left = size - i;
    const Bundle values = load_bundle(x + i, left);
    Bundle d = load_bundle(dy + i, left);
    if (gate != nullptr) {
      store(each(times, d, activate<kActivation>(values)), d_gate + i, left);
      d = each(times, d, load_bundle(gate + i, left));
    }
    store(each(times, d, slope<kActivation>(values)), dy + i, left);
  }
}

auto* row_backward_of(Activation activation) {
  using A = Activation;
  switch (activation) {
    case A::none: break;
    case A::relu: return activation_row_backward<A::relu>;
    case A::gelu: return activation_row_backward<A::gelu>;
    case A::gelu_tanh: return activation_row_backward<A::gelu_tanh>;
    case A::silu: return activation_row_backward<A::silu>;
    case A::tanh: return activation_row_backward<A::tanh>;
  }
  return activation_row_backward<A::none>;
}

/// One run of columns that was normalised together.
struct NormRun {
  int size;
  const float* x;
  const float* dy;  ///< Null if only the scale has a gradient.
  float* dx;
  float* d_gain;  ///< Null, or room for whole vectors; so is the next.
  float* d_bias;
};

void norm_run_backward(const NormRun run, const NormOp& op, const NormGradients& into, int row) {
  const int size = run.size;
  const float* gain = op.gain;
  const bool centred = op.kind == NormKind::layer;
  const float mean = centred ? mean_of(run.x, size) : 0;
  float scale =
      op.kind == NormKind::none ? 1 : std::sqrt(mean_square_around(mean, run.x, size) + op.epsilon);
  if (op.scale_in) scale = *op.scale_in.row(row);
  const float inverse = 1 / scale;
  const auto normalized = [&](int i) { return (load(run.x + i, size - i, mean) - mean) * inverse; };
  const auto d_normalized = [&](int i) {
    const Vec d = run.dy != nullptr ? load(run.dy + i, size - i) : Vec{};
    return gain != nullptr ? d * (load(gain + i, size - i) + op.gain_offset) : d;
  };

  Vec sum{};
  Vec along{};
  for (int i = 0; i < size && run.dy != nullptr; i += kLanes) {
    const Vec n = normalized(i);
    const Vec d = d_normalized(i);
    sum += d;
    along = mul_add(d, n, along);
    if (run.d_gain == nullptr) continue;
    const Vec from_above = load(run.dy + i, size - i);
    store(mul_add(from_above, n, load(run.d_gain + i)), run.d_gain + i);
    store(from_above + load(run.d_bias + i), run.d_bias + i);
  }
  float d_scale = op.scale_out ? *into.scale.row(row) : -sum_of_lanes(along) * inverse;
  if (op.scale_in) *into.scale.row(row) = d_scale;
  if (op.scale_in || op.kind == NormKind::none) d_scale = 0;

  const float shift = centred ? sum_of_lanes(sum) / static_cast<float>(size) : 0;
  const Vec stretch = splat(d_scale / static_cast<float>(size));
  const bool add = into.x.add;
  for (int i = 0; i < size; i += kLanes) {
    const Vec d = mul_add(normalized(i), stretch, (d_normalized(i) - shift) * inverse);
    store(add ? d + load(run.dx + i, size - i) : d, run.dx + i, size - i);
  }
}

}  // namespace

void Kernels::clear(Tensor x) const {
  for_each_row(x, [&](int row) { std::fill_n(x.row(row), x.cols, 0.0F); });
}

void Kernels::activation_backward(Tensor x, Activation activation, Tensor gate, Tensor dy,
                                  Tensor d_gate) const {
  auto* row_backward = row_backward_of(activation);
  for_each_row(x, [&](int row) {
    row_backward(x.row(row), x.cols, gate ? gate.row(row) : nullptr, dy.row(row),
                 gate ? d_gate.row(row) : nullptr);
  });
}

// Each band of rows sums its own share of the gain's and the bias's gradients. They then join in
// order.
void Kernels::norm_backward(Tensor x, const NormOp& op, Tensor dy,
                            const NormGradients& into) const {
  const int size = op.group > 0 ? op.group : x.cols;
  const int padded = round_up(size, 16);
  const int bands =
      into.gain != nullptr || into.bias != nullptr ? ceil_div(x.rows, band_rows(x)) : 0;
  thread_local std::vector<Word> room;
  const Tensor shares =
      Tensor::dense(make_room(room, size_t{2} * bands * padded), 2 * bands, padded);
  for_each_band(x, [&](int first, int count) {
    float* d_gain = bands > 0 ? shares.row(first / band_rows(x) * 2) : nullptr;
    float* d_bias = bands > 0 ? d_gain + padded : nullptr;
    if (bands > 0) std::fill_n(d_gain, 2 * padded, 0.0F);
    for (int row = first; row < first + count; ++row) {
      for (int col = 0; col < x.cols; col += size) {
        const float* from_above = op.scale_out ? nullptr : dy.row(row) + col;
        norm_run_backward(
            {size, x.row(row) + col, from_above, into.x.tensor.row(row) + col, d_gain, d_bias}, op,
            into, row);
      }
    }
  });
  for (int i = 0; i < shares.rows; ++i) {
    const Tensor total = Tensor::dense(i % 2 == 0 ? into.gain : into.bias, 1, size);
    if (total) finish_row(shares.row(i), size, {.residual = total}, 0, 0, total);
  }
}

void Kernels::dropout(Tensor x, const DropoutOp& op) const {
  const uint32_t threshold = op.threshold();
  const float boost = 1 / (1 - op.rate);
  for_each_row(x, [&](int row) {
    float* values = x.row(row);
    for (int i = 0; i < x.cols; i += kLanes) {
      BitsVec draws =
          reinterpret_cast<BitsVec>(lane_index()) + static_cast<uint32_t>(op.row_keys[row] + i);
      scramble(draws);
      store(load(values + i, x.cols - i) * (draws >= threshold ? splat(boost) : Vec{}), values + i,
            x.cols - i);
    }
  });
}

void Kernels::cross_entropy(Tensor logits, std::span<const int> targets, float weight,
                            std::span<float> losses) const {
  for_each_row(logits, [&](int row) {
    float* values = logits.row(row);
    const float chosen = values[targets[row]];
    const float largest = largest_of(values, logits.cols);
    const double sum = sum_of_exps(values, logits.cols, largest, values);
    losses[row] = static_cast<float>(largest - chosen + std::log(sum));
    scale_row(values, logits.cols, static_cast<float>(weight / sum));
    values[targets[row]] -= weight;
  });
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
