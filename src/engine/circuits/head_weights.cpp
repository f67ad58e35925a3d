// What a head's weights do whatever the text (Elhage et al. 2021).
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "loaded/loaded_model.h"

namespace clearhead {
namespace {

/// Products of small matrices on the host, by the model's kernels.
class Algebra {
 public:
  explicit Algebra(const Backend& backend) : backend_(backend), arena_(backend.make_arena()) {}

  /// a · b, or a · bᵀ.
  Array multiply(Tensor a, Tensor b, bool transpose_b) {
    const ArenaScope scope(arena_);
    const Matrix right = pack_rows(backend_, b, !transpose_b, arena_);
    const Tensor left = arena_.tensor(a.rows, a.cols);
    const Tensor out = arena_.tensor(a.rows, right.outputs);
    backend_.copy(a, left);
    backend_.linear(left, right, {}, out);
    Array result({static_cast<size_t>(out.rows), static_cast<size_t>(out.cols)});
    backend_.copy(out, view(result));
    return result;
  }

  static Tensor view(Array& matrix) {
    return Tensor::dense(matrix.data(), static_cast<int>(matrix.shape()[0]),
                         static_cast<int>(matrix.shape()[1]));
  }

 private:
  const Backend& backend_;
  Arena arena_;
};

Array transposed(Tensor x) {
  Array result({static_cast<size_t>(x.cols), static_cast<size_t>(x.rows)});
  for (size_t i = 0; i < result.size(); ++i)
    result.data()[i] = x.row(static_cast<int>(i % x.rows))[i / x.rows];
  return result;
}

/// A head's W_Q, W_K or W_V transposed, or its W_O: [head size, width].
Array head_matrix(const Transformer& model, int layer, int head, char which) {
  const Spec& spec = model.spec();
  const HeadShape shape = spec.stack.shape;
  if (spec.encoder)
    fail(ErrorKind::unsupported,
         "an encoder-decoder has three kinds of head; read their weights and multiply those");
  check_index(layer, spec.stack.depth(), "layer");
  check_index(head, shape.heads, "head");
  const SublayerWeights& weights = model.weights().stack.blocks[layer][0];
  std::vector<int> outputs(which == 'O' ? spec.width : shape.dim);
  const int shared =
      shape.q_width() + (which == 'V' ? shape.kv_width() : 0) + shape.kv_head_of(head) * shape.dim;
  std::iota(outputs.begin(), outputs.end(),
            which == 'O'   ? 0
            : which == 'Q' ? head * shape.dim
                           : shared);
  std::vector<float> rows =
      rows_to_host(model.backend(), (which == 'O' ? weights.output : weights.qkv).matrix, outputs);
  if (which != 'O') return {{outputs.size(), static_cast<size_t>(spec.width)}, rows};
  return transposed(Tensor::dense(rows.data(), spec.width, shape.q_width())
                        .slice_cols(head * shape.dim, shape.dim));
}

/// aᵀ · b, of two of a head's matrices.
Array head_circuit(const Transformer& model, int layer, int head, char first, char second) {
  Array a = head_matrix(model, layer, head, first);
  Array b = head_matrix(model, layer, head, second);
  a = transposed(Algebra::view(a));
  return Algebra(model.backend()).multiply(Algebra::view(a), Algebra::view(b), false);
}

/// A [head size, width] matrix m of norm 1, for which mᵀm is a multiple of (outerᵀ · inner)ᵀ(outerᵀ
/// · inner). So it stands for that [width, width] product in any norm. With outer · outerᵀ = L · Lᵀ
/// by Cholesky, m is Lᵀ · inner.
Array reduced(Algebra& algebra, Array outer, Array inner) {
  Array gram = algebra.multiply(Algebra::view(outer), Algebra::view(outer), true);
  const Tensor upper = Algebra::view(gram);
  for (int i = 0; i < upper.rows; ++i) {
    float* row = upper.row(i);
    std::fill_n(row, i, 0.0F);
    for (int k = 0; k < i; ++k) {
      for (int j = i; j < upper.cols; ++j) row[j] -= upper.row(k)[i] * upper.row(k)[j];
    }
    const float inverse = row[i] > 0 ? 1 / std::sqrt(row[i]) : 0;
    for (int j = i; j < upper.cols; ++j) row[j] *= inverse;
  }
  Array result = algebra.multiply(upper, Algebra::view(inner), false);
  const std::span values(result.data(), result.size());
  const double norm =
      std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
  for (float& value : values) value = norm > 0 ? static_cast<float>(value / norm) : 0;
  return result;
}

}  // namespace

Array Model::qk(int layer, int head) const {
  return head_circuit(impl_->transformer, layer, head, 'Q', 'K');
}
Array Model::ov(int layer, int head) const {
  return head_circuit(impl_->transformer, layer, head, 'V', 'O');
}

// ‖OV · M‖ / (‖OV‖ · ‖M‖) in the Frobenius norm, where M is the later head's QK, QKᵀ or OV.
Array Model::composition(Composition kind) const {
  const Transformer& model = impl_->transformer;
  const auto layers = static_cast<size_t>(model.spec().stack.depth());
  const auto heads = static_cast<size_t>(model.spec().stack.shape.heads);
  const auto dim = static_cast<size_t>(model.spec().stack.shape.dim);
  Algebra algebra(model.backend());
  const auto all_heads = [&](size_t layer, char outer, char inner) {
    Array stacked({heads * dim, static_cast<size_t>(model.spec().width)});
    for (int head = 0; head < static_cast<int>(heads); ++head) {
      const Array one = reduced(algebra, head_matrix(model, static_cast<int>(layer), head, outer),
                                head_matrix(model, static_cast<int>(layer), head, inner));
      std::copy_n(one.data(), one.size(), stacked.data() + head * one.size());
    }
    return stacked;
  };

  Array scores({layers, heads, layers, heads});
  std::vector<Array> writers;
  for (size_t later = 0; later < layers; ++later) {
    Array readers = all_heads(later, "KQO"[static_cast<int>(kind)], "QKV"[static_cast<int>(kind)]);
    for (size_t layer = 0; layer < later; ++layer) {
      const Array product =
          algebra.multiply(Algebra::view(writers[layer]), Algebra::view(readers), true);
      for (size_t i = 0; i < product.size(); ++i) {
        const size_t writer = layer * heads + i / (heads * dim) / dim;
        scores.data()[(writer * layers + later) * heads + i / dim % heads] +=
            product.data()[i] * product.data()[i];
      }
    }
    writers.push_back(all_heads(later, 'V', 'O'));
    if (impl_->heartbeat) impl_->heartbeat();
  }
  for (float& score : std::span(scores.data(), scores.size())) score = std::sqrt(score);
  return scores;
}

}  // namespace clearhead
