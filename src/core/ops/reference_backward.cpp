// Each operation's backward, as plainly as it can be written.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

#include "base/random.h"
#include "ops/reference.h"

namespace clearhead {
namespace {

void put(float& place, double value, bool add) {
  place = static_cast<float>(value + (add ? place : 0));
}

Tensor rows_of(const Matrix& matrix) {
  return Tensor::dense(static_cast<float*>(const_cast<void*>(matrix.data)), matrix.outputs,
                       matrix.inputs);
}

double slope_of(Activation activation, double x) {
  using std::numbers::pi;
  const double sigmoid = 1 / (1 + std::exp(-x));
  const double inner = std::tanh(std::sqrt(2 / pi) * (x + 0.044715 * x * x * x));
  switch (activation) {
    case Activation::none: break;
    case Activation::relu: return x > 0 ? 1 : 0;
    case Activation::gelu:
      return (1 + std::erf(x / std::numbers::sqrt2)) / 2 +
             x * std::exp(-x * x / 2) / std::sqrt(2 * pi);
    case Activation::gelu_tanh:
      return (1 + inner) / 2 +
             x / 2 * (1 - inner * inner) * std::sqrt(2 / pi) * (1 + 3 * 0.044715 * x * x);
    case Activation::silu: return sigmoid * (1 + x * (1 - sigmoid));
    case Activation::tanh: return 1 - std::tanh(x) * std::tanh(x);
  }
  return 1;
}

/// In place. Returns the log of the sum of the exponentials.
double softmax_in_place(std::span<float> row) {
  const double largest = std::ranges::max(row);
  double sum = 0;
  for (const float x : row) sum += x == kMasked ? 0 : std::exp(x - largest);
  for (float& x : row) x = x == kMasked ? 0 : static_cast<float>(std::exp(x - largest) / sum);
  return largest + std::log(sum);
}

/// y = (x − mean) / scale · gain + bias, for the columns of one row from `first` on.
void norm_row_backward(Tensor all, const NormOp& op, Tensor dy, const NormGradients& into, int row,
                       int first) {
  const int size = op.group > 0 ? op.group : all.cols;
  const float* x = all.row(row) + first;
  const bool centred = op.kind == NormKind::layer;
  const double mean = centred ? std::accumulate(x, x + size, 0.0) / size : 0;
  double square = 0;
  for (int j = 0; j < size; ++j) square += (x[j] - mean) * (x[j] - mean) / size;
  double scale = op.kind == NormKind::none ? 1 : std::sqrt(square + op.epsilon);
  if (op.scale_in) scale = *op.scale_in.row(row);

  std::vector<double> d_centred(size);
  double d_scale = op.scale_out ? *into.scale.row(row) : 0;
  for (int j = 0; j < size && !op.scale_out; ++j) {
    const double from_above = dy.row(row)[first + j];
    const double normalized = (x[j] - mean) / scale;
    if (into.gain != nullptr) put(into.gain[j], from_above * normalized, true);
    if (into.bias != nullptr) put(into.bias[j], from_above, true);
    d_centred[j] = from_above * (op.gain != nullptr ? op.gain[j] + op.gain_offset : 1) / scale;
    d_scale -= d_centred[j] * normalized;
  }
  if (op.scale_in) put(*into.scale.row(row), d_scale, false);
  if (op.scale_in || op.kind == NormKind::none) d_scale = 0;

  const double d_mean =
      centred ? std::accumulate(d_centred.begin(), d_centred.end(), 0.0) / size : 0;
  for (int j = 0; j < size; ++j) {
    put(into.x.tensor.row(row)[first + j],
        d_centred[j] - d_mean + d_scale * (x[j] - mean) / (size * scale), into.x.add);
  }
}

/// z = softmax(cap(scale · q · Kᵀ) + bias) · V, for one query of one head.
void query_backward(const AttentionOp& op, const AttentionGradients& with, size_t index,
                    int first_key, int head, int row) {
  const AttentionSpan& span = op.spans[index];
  const int dim = op.shape.dim;
  const int position = span.first_position + row;
  const auto of_query = [&](Tensor all) {
    return all.slice_cols(head * dim, dim).row(span.first_row + row);
  };
  const auto of_key = [&](Tensor all, int key) {
    return all.slice_cols(op.shape.kv_head_of(head) * dim, dim).row(first_key + key);
  };
  const auto dot = [&](const float* a, const float* b) {
    return std::inner_product(a, a + dim, b, 0.0);
  };
  const auto bias_of = [&](Tensor table, int key) -> float& {
    return table.row(op.bias_reach() +
                     std::clamp(key - position, -op.bias_reach(), op.bias_reach()))[head];
  };
  const auto show = [&](GridStage stage, std::vector<float>& grid) {
    if (with.watch != nullptr)
      (*with.watch)(stage, index, head, position, Tensor::dense(grid.data(), 1, span.keys));
  };

  std::vector<float> weights(span.keys, kMasked);
  std::vector<float> slopes(span.keys, op.scale);  // Of each score, with respect to q · k.
  for (int j = op.visible(span, position).begin; j < op.visible(span, position).end; ++j) {
    double score = dot(of_query(op.queries), of_key(with.keys, j)) * op.scale;
    if (op.score_cap > 0) {
      put(slopes[j], op.scale * slope_of(Activation::tanh, score / op.score_cap), false);
      score = op.score_cap * std::tanh(score / op.score_cap);
    }
    put(weights[j], score, false);
    if (op.distance_bias) weights[j] += bias_of(op.distance_bias, j);
  }
  show(GridStage::scores, weights);
  softmax_in_place(weights);
  std::vector<float> used = weights;
  show(GridStage::pattern, used);

  std::vector<float> d(span.keys);
  for (int j = 0; j < span.keys; ++j)
    put(d[j], dot(of_query(with.dz), of_key(with.values, j)), false);
  show(GridStage::pattern_gradient, d);
  // Raising one score takes weight from all the others.
  const double taken = std::inner_product(d.begin(), d.end(), weights.begin(), 0.0);
  for (int j = 0; j < span.keys; ++j) put(d[j], weights[j] * (d[j] - taken), false);
  show(GridStage::scores_gradient, d);

  for (int j = 0; j < span.keys; ++j) {
    if (with.d_distance_bias) bias_of(with.d_distance_bias, j) += d[j];
    for (int i = 0; i < dim; ++i) {
      of_query(with.dq)[i] += d[j] * slopes[j] * of_key(with.keys, j)[i];
      of_key(with.dk, j)[i] += d[j] * slopes[j] * of_query(op.queries)[i];
      of_key(with.dv, j)[i] += used[j] * of_query(with.dz)[i];
    }
  }
}

class ReferenceBackward final : public Backward {
 public:
  [[nodiscard]] size_t floats_in(const Matrix& matrix) const override {
    return size_t{1} * matrix.outputs * matrix.inputs;
  }

  void clear(Tensor x) const override {
    for (int i = 0; i < x.rows; ++i) std::fill_n(x.row(i), x.cols, 0.0F);
  }

  void lookup_backward(Tensor dy, std::span<const int> ids, const Matrix& d_table) const override {
    for (int i = 0; i < dy.rows; ++i) {
      for (int j = 0; j < dy.cols && ids[i] >= 0; ++j)
        rows_of(d_table).row(ids[i])[j] += dy.row(i)[j];
    }
  }

  void linear_backward(Tensor dy, const Matrix& weights, Target dx) const override {
    for (int i = 0; i < dy.rows; ++i) {
      for (int k = 0; k < weights.inputs; ++k) {
        double sum = 0;
        for (int j = 0; j < dy.cols; ++j) sum += double{dy.row(i)[j]} * rows_of(weights).row(j)[k];
        put(dx.tensor.row(i)[k], sum, dx.add);
      }
    }
  }

  void weights_backward(Tensor x, Tensor dy, const Matrix& d_weights, bool add,
                        float* d_bias) const override {
    for (int j = 0; j < dy.cols; ++j) {
      for (int k = 0; k < x.cols; ++k) {
        double sum = 0;
        for (int i = 0; i < x.rows; ++i) sum += double{dy.row(i)[j]} * x.row(i)[k];
        put(rows_of(d_weights).row(j)[k], sum, add);
      }
      for (int i = 0; i < x.rows && d_bias != nullptr; ++i) d_bias[j] += dy.row(i)[j];
    }
  }

  void activation_backward(Tensor x, Activation activation, Tensor gate, Tensor dy,
                           Tensor d_gate) const override {
    for (int i = 0; i < x.rows; ++i) {
      for (int j = 0; j < x.cols; ++j) {
        float& d = dy.row(i)[j];
        if (gate) put(d_gate.row(i)[j], d * activate(activation, x.row(i)[j]), false);
        put(d, d * slope_of(activation, x.row(i)[j]) * (gate ? gate.row(i)[j] : 1), false);
      }
    }
  }

  void norm_backward(Tensor x, const NormOp& op, Tensor dy,
                     const NormGradients& into) const override {
    const int width = op.group > 0 ? op.group : x.cols;
    for (int row = 0; row < x.rows; ++row) {
      for (int col = 0; col < x.cols; col += width) norm_row_backward(x, op, dy, into, row, col);
    }
  }

  void load_kv(HeadShape shape, const std::byte* store, Tensor keys, Tensor values) const override {
    const auto* next = reinterpret_cast<const float*>(store);
    for (int position = 0; position < keys.rows; ++position) {
      for (const Tensor to : {keys, values}) {
        std::copy_n(next, shape.kv_width(), to.row(position));
        next += shape.kv_width();
      }
    }
  }

  void attention_backward(const AttentionOp& op, const AttentionGradients& with) const override {
    int first_key = 0;
    for (size_t i = 0; i < op.spans.size(); first_key += op.spans[i++].keys) {
      for (int head = 0; head < op.shape.heads; ++head) {
        for (int row = 0; row < op.spans[i].rows; ++row)
          query_backward(op, with, i, first_key, head, row);
      }
    }
  }

  void dropout(Tensor x, const DropoutOp& op) const override {
    for (int i = 0; i < x.rows; ++i) {
      for (int j = 0; j < x.cols; ++j) {
        auto draw = static_cast<uint32_t>(op.row_keys[i] + j);
        scramble(draw);
        x.row(i)[j] *= draw >= op.threshold() ? 1 / (1 - op.rate) : 0;
      }
    }
  }

  void cross_entropy(Tensor logits, std::span<const int> targets, float weight,
                     std::span<float> losses) const override {
    for (int i = 0; i < logits.rows; ++i) {
      const std::span row(logits.row(i), logits.cols);
      const float chosen = row[targets[i]];
      put(losses[i], softmax_in_place(row) - chosen, false);
      row[targets[i]] -= 1;
      for (float& gradient : row) gradient *= weight;
    }
  }

  [[nodiscard]] double sum_of_squares(std::span<const float> values) const override {
    double sum = 0;
    for (const double value : values) sum += value * value;
    return sum;
  }

  void adamw(const AdamState& state, const AdamStep& step) const override {
    for (size_t i = 0; i < state.weights.size(); ++i) {
      const double gradient = state.gradients[i] * step.gradient_scale;
      put(state.means[i], std::lerp(gradient, state.means[i], step.beta1), false);
      put(state.squares[i], std::lerp(gradient * gradient, state.squares[i], step.beta2), false);
      // Bias correction: both moments start at zero.
      const double mean = state.means[i] / (1 - std::pow(step.beta1, step.number));
      const double square = state.squares[i] / (1 - std::pow(step.beta2, step.number));
      const double move =
          mean / (std::sqrt(square) + step.epsilon) + step.weight_decay * state.weights[i];
      put(state.weights[i], -step.learning_rate * move, true);
    }
  }
};

}  // namespace

const Backward& reference_backward() {
  static const ReferenceBackward backward;
  return backward;
}

}  // namespace clearhead
