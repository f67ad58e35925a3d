#include "ops/reference.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <vector>

namespace clearhead {
namespace {

double dot(const float* a, const float* b, int size) {
  double sum = 0;
  for (int i = 0; i < size; ++i) sum += double{a[i]} * b[i];
  return sum;
}

/// Subtracting the largest value first keeps exp from overflowing.
double log_sum_exp_of(const float* x, int size) {
  const double largest = *std::max_element(x, x + size);
  if (largest == kMasked) return kMasked;
  double sum = 0;
  for (int i = 0; i < size; ++i) sum += std::exp(x[i] - largest);
  return largest + std::log(sum);
}

const float* row_of(const Matrix& matrix, int output) {
  return static_cast<const float*>(matrix.data) + std::ptrdiff_t{output} * matrix.inputs;
}

/// The store is [position][key, value][kv head][dim].
float* key_of(HeadShape shape, const AttentionSpan& span, int position, int kv_head) {
  return reinterpret_cast<float*>(span.kv) +
         (std::ptrdiff_t{span.slot_of(position)} * 2 * shape.kv_heads + kv_head) * shape.dim;
}

float* value_of(HeadShape shape, const AttentionSpan& span, int position, int kv_head) {
  return key_of(shape, span, position, shape.kv_heads + kv_head);
}

class ReferenceBackend final : public Backend {
 public:
  [[nodiscard]] std::string name() const override { return "reference"; }
  [[nodiscard]] const Backward& backward() const override { return reference_backward(); }

  Matrix pack(const MatrixSource& source, Arena& arena) const override {
    const Tensor rows = arena.tensor(source.outputs, source.inputs);
    if (source.transposed) {
      std::vector<float> column(static_cast<size_t>(source.outputs));
      for (int input = 0; input < source.inputs; ++input) {
        source.read(input, 1, column.data());
        copy(Tensor::dense(column.data(), source.outputs, 1), rows.slice_cols(input, 1));
      }
    } else {
      source.read(0, source.outputs, rows.data);
    }
    return {rows.data, source.outputs, source.inputs};
  }

  [[nodiscard]] Matrix from_output(Matrix matrix, int first) const override {
    matrix.data = row_of(matrix, first);
    matrix.outputs -= first;
    return matrix;
  }

  void lookup(const Matrix& table, std::span<const int> ids, Tensor out) const override {
    for (int i = 0; i < out.rows; ++i) std::copy_n(row_of(table, ids[i]), out.cols, out.row(i));
  }

  void linear(Tensor x, const Matrix& weights, const Epilogue& epilogue,
              Tensor out) const override {
    for (int i = 0; i < x.rows; ++i) {
      for (int j = 0; j < weights.outputs; ++j) {
        out.row(i)[j] =
            static_cast<float>(dot(x.row(i), row_of(weights, j) + weights.first_input, x.cols));
      }
    }
    elementwise(out, epilogue, out);
  }

  void elementwise(Tensor x, const Epilogue& epilogue, Tensor out) const override {
    for (int i = 0; i < x.rows; ++i) {
      for (int j = 0; j < x.cols; ++j) {
        float value = x.row(i)[j] * epilogue.scale;
        if (epilogue.bias != nullptr) value += epilogue.bias[j];
        value = static_cast<float>(activate(epilogue.activation, value));
        if (epilogue.gate) value *= epilogue.gate.row(i)[j];
        if (epilogue.residual) value += epilogue.residual.row(i)[j];
        out.row(i)[j] = value;
      }
    }
  }

  void norm(Tensor x, const NormOp& op, Tensor out) const override {
    const int width = op.group > 0 ? op.group : x.cols;
    for (int col = 0; col < x.cols; col += width) {
      norm_rows(x.slice_cols(col, width), op, out.slice_cols(col, width));
    }
  }

  static void norm_rows(Tensor x, const NormOp& op, Tensor out) {
    for (int i = 0; i < x.rows; ++i) {
      const float* row = x.row(i);
      double mean = 0;
      double square = 0;
      if (op.kind == NormKind::layer) {
        for (int j = 0; j < x.cols; ++j) mean += double{row[j]} / x.cols;
      }
      for (int j = 0; j < x.cols; ++j) square += (row[j] - mean) * (row[j] - mean) / x.cols;
      float scale = op.kind == NormKind::none ? 1 : static_cast<float>(sqrt(square + op.epsilon));
      if (op.scale_in) scale = *op.scale_in.row(i);
      if (op.scale_out) *op.scale_out.row(i) = scale;
      for (int j = 0; j < x.cols; ++j) {
        auto value = static_cast<float>((row[j] - mean) / scale);
        if (op.gain != nullptr) value *= op.gain[j] + op.gain_offset;
        if (op.bias != nullptr) value += op.bias[j];
        out.row(i)[j] = value;
      }
    }
  }

  void rotate(Tensor x, const RotaryOp& op) const override {
    const int pairs = op.cos_sin.cols / 2;
    const bool halves = op.pairing == Pairing::halves;
    for (int row = 0; row < x.rows; ++row) {
      for (int head = 0; head < x.cols; head += op.head_dim) {
        for (int i = 0; i < pairs; ++i) {
          float& a = x.row(row)[head + (halves ? i : 2 * i)];
          float& b = x.row(row)[head + (halves ? i + pairs : 2 * i + 1)];
          const std::complex<double> angle(op.cos_sin.row(row)[i], op.cos_sin.row(row)[pairs + i]);
          const std::complex<double> rotated = std::complex<double>(a, b) * angle;
          a = static_cast<float>(rotated.real());
          b = static_cast<float>(rotated.imag());
        }
      }
    }
  }

  void softmax(Tensor x, Tensor out) const override {
    for (int i = 0; i < x.rows; ++i) {
      const double total = log_sum_exp_of(x.row(i), x.cols);
      for (int j = 0; j < x.cols; ++j) {
        out.row(i)[j] = total == kMasked ? 0 : static_cast<float>(std::exp(x.row(i)[j] - total));
      }
    }
  }

  void log_sum_exp(Tensor x, Tensor out) const override {
    for (int i = 0; i < x.rows; ++i) {
      *out.row(i) = static_cast<float>(log_sum_exp_of(x.row(i), x.cols));
    }
  }

  [[nodiscard]] size_t kv_bytes(HeadShape shape, int positions) const override {
    return sizeof(float) * 2 * positions * shape.kv_heads * shape.dim;
  }

  void store_kv(HeadShape shape, std::span<const AttentionSpan> spans, Tensor keys,
                Tensor values) const override {
    for (const AttentionSpan& span : spans) {
      for (int i = 0; i < span.rows; ++i) {
        const int position = span.first_position + i;
        std::copy_n(keys.row(span.first_row + i), keys.cols, key_of(shape, span, position, 0));
        std::copy_n(values.row(span.first_row + i), keys.cols, value_of(shape, span, position, 0));
      }
    }
  }

  void attention(const AttentionOp& op, Tensor out) const override {
    const int dim = op.shape.dim;
    for (const AttentionSpan& span : op.spans) {
      std::vector<float> storage(static_cast<size_t>(span.rows) * span.keys);
      const Tensor pattern = Tensor::dense(storage.data(), span.rows, span.keys);
      for (int head = 0; head < op.shape.heads; ++head) {
        attention_scores(op, span, head, pattern);
        softmax(pattern, pattern);
        attention_mix(op, span, head, pattern,
                      out.slice_rows(span.first_row, span.rows).slice_cols(head * dim, dim));
      }
    }
  }

  void attention_scores(const AttentionOp& op, const AttentionSpan& span, int head,
                        Tensor scores) const override {
    const int dim = op.shape.dim;
    for (int i = 0; i < span.rows; ++i) {
      const float* query = op.queries.slice_cols(head * dim, dim).row(span.first_row + i);
      const AttentionOp::KeyRange visible = op.visible(span, span.first_position + i);
      std::fill_n(scores.row(i), span.keys, kMasked);
      for (int j = visible.begin; j < visible.end; ++j) {
        const float* key = key_of(op.shape, span, j, op.shape.kv_head_of(head));
        double score = dot(query, key, dim) * op.scale;
        if (op.score_cap > 0) score = op.score_cap * std::tanh(score / op.score_cap);
        scores.row(i)[j] = static_cast<float>(score);
        if (!op.distance_bias) continue;
        const int reach = op.bias_reach();
        const int distance = std::clamp(j - span.first_position - i, -reach, reach);
        scores.row(i)[j] += op.distance_bias.row(reach + distance)[head];
      }
    }
  }

  void attention_mix(const AttentionOp& op, const AttentionSpan& span, int head, Tensor pattern,
                     Tensor out) const override {
    const int kv_head = op.shape.kv_head_of(head);
    for (int i = 0; i < span.rows; ++i) {
      for (int d = 0; d < op.shape.dim; ++d) {
        double sum = 0;
        for (int j = 0; j < span.keys; ++j) {
          sum += double{pattern.row(i)[j]} * value_of(op.shape, span, j, kv_head)[d];
        }
        out.row(i)[d] = static_cast<float>(sum);
      }
    }
  }
};

}  // namespace

double activate(Activation activation, double x) {
  using std::numbers::pi;
  switch (activation) {
    case Activation::none: break;
    case Activation::relu: return std::max(x, 0.0);
    case Activation::gelu: return x / 2 * (1 + std::erf(x / std::numbers::sqrt2));
    case Activation::gelu_tanh:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / pi) * (x + 0.044715 * x * x * x)));
    case Activation::silu: return x / (1 + std::exp(-x));
    case Activation::tanh: return std::tanh(x);
  }
  return x;
}

std::unique_ptr<Backend> make_reference_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace clearhead
