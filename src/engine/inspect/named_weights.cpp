#include "inspect/named_weights.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/system.h"

namespace clearhead {
namespace {

/// Rows [first, first + groups · size) of a matrix. With `transpose`, each group of rows is turned.
Array copy_rows(const Backend& backend, const Matrix& matrix, int first, int groups, int size,
                bool transpose, std::vector<size_t> shape) {
  constexpr int kRowsAtOnce = 64;
  const size_t cols = matrix.inputs;
  require_memory(sizeof(float) * static_cast<double>(cols) * groups * size, "this weight",
                 "free some memory");
  Array result(std::move(shape));
  Arena arena = backend.make_arena();
  const Tensor staged = arena.tensor(kRowsAtOnce, matrix.inputs);
  for (int row = 0; row < groups * size; row += kRowsAtOnce) {
    std::vector<int> ids(std::min(kRowsAtOnce, groups * size - row));
    std::iota(ids.begin(), ids.end(), first + row);
    const auto count = static_cast<int>(ids.size());
    backend.lookup(matrix, ids, staged.slice_rows(0, count));
    const std::vector<float> host = to_host(backend, staged.data, count * matrix.inputs);
    for (size_t col = 0; col < cols; ++col) {
      for (int i = 0; i < count; ++i) {
        const size_t at = row + i;
        result.data()[transpose ? (at / size * cols + col) * size + at % size : at * cols + col] =
            host[i * cols + col];
      }
    }
  }
  return result;
}

class WeightNamer {
 public:
  explicit WeightNamer(const Transformer& model) : model_(model), width_(model.spec().width) {}

  std::vector<NamedWeight> list() && {
    const Spec& spec = model_.spec();
    if (spec.encoder) stack(*spec.encoder, "encoder.", "encoder.");
    stack(spec.stack, spec.encoder ? "decoder." : "", spec.encoder ? "decoder." : "blocks.");
    const HeadWeights& head = model_.weights().head;
    linear("head.W", "head.b", head.hidden);
    norm("head.ln", head.norm, width_);
    linear("unembed.W_U", "unembed.b_U", head.output);
    return std::move(named_);
  }

 private:
  void stack(const StackSpec& spec, const std::string& side, const std::string& blocks) {
    const StackWeights& weights = model_.weights().of(spec);
    table(side + "embed.W_E", weights.tokens);
    table(side + "pos_embed.W_pos", weights.positions);
    table(side + "token_type_embed.W_token_type", weights.token_types);
    table(side + "rel_pos_bias", weights.distance_bias);
    norm(side + "embed.ln", weights.embedding_norm, width_);
    for (int layer = 0; layer < spec.depth(); ++layer)
      block(spec, weights.blocks[layer], fmt::format("{}{}.", blocks, layer));
    norm(side + "ln_final", weights.final_norm, width_);
  }

  void block(const StackSpec& spec, const BlockWeights& weights, const std::string& name) {
    const HeadShape shape = spec.shape;
    const AttentionWeights& self = weights.attention;
    norm(name + "ln1", self.norm, width_);
    heads(name + "attn.", "Q", self.qkv, 0, shape.heads, shape.dim);
    heads(name + "attn.", "K", self.qkv, shape.q_width(), shape.kv_heads, shape.dim);
    heads(name + "attn.", "V", self.qkv, shape.q_width() + shape.kv_width(), shape.kv_heads,
          shape.dim);
    norm(name + "attn.q_norm", self.q_norm, shape.dim);
    norm(name + "attn.k_norm", self.k_norm, shape.dim);
    linear(name + "attn.W_O", name + "attn.b_O", self.output, shape.heads);
    if (spec.has_cross_attention()) {
      norm(name + "ln2", weights.cross.norm, width_);
      heads(name + "cross_attn.", "Q", weights.cross.q, 0, shape.heads, shape.dim);
      heads(name + "cross_attn.", "K", weights.cross.kv, 0, shape.kv_heads, shape.dim);
      heads(name + "cross_attn.", "V", weights.cross.kv, shape.kv_width(), shape.kv_heads,
            shape.dim);
      linear(name + "cross_attn.W_O", name + "cross_attn.b_O", weights.cross.output, shape.heads);
    }
    norm(name + (spec.has_cross_attention() ? "ln3" : "ln2"), weights.mlp.norm, width_);
    const bool gated = model_.spec().gated;
    if (gated) linear(name + "mlp.W_gate", name + "mlp.b_gate", weights.mlp.up);
    linear(name + "mlp.W_in", name + "mlp.b_in", gated ? weights.mlp.linear : weights.mlp.up);
    linear(name + "mlp.W_out", name + "mlp.b_out", weights.mlp.down);
  }

  void matrix(std::string name, const Matrix& matrix, int first, int groups, int size,
              bool transpose, const std::vector<size_t>& shape) {
    named_.push_back({std::move(name), [=, &backend = model_.backend()] {
                        return copy_rows(backend, matrix, first, groups, size, transpose, shape);
                      }});
  }

  void vector(std::string name, const float* values, int size, const std::vector<size_t>& shape) {
    named_.push_back({std::move(name), [=, &backend = model_.backend()] {
                        return Array(shape, to_host(backend, values, size));
                      }});
  }

  void table(const std::string& name, const Matrix& rows) {
    if (rows)
      matrix(name, rows, 0, 1, rows.outputs, false, {size_t(rows.outputs), size_t(rows.inputs)});
  }

  void norm(const std::string& name, const NormWeights& weights, int size) {
    if (weights.gain != nullptr) vector(name + ".w", weights.gain, size, {size_t(size)});
    if (weights.bias != nullptr) vector(name + ".b", weights.bias, size, {size_t(size)});
  }

  /// [inputs, outputs], or with `heads` [head, d, outputs].
  void linear(const std::string& name, const std::string& bias, const LinearWeights& weights,
              size_t heads = 0) {
    if (!weights.matrix) return;
    const size_t inputs = weights.matrix.inputs;
    const int outputs = weights.matrix.outputs;
    matrix(name, weights.matrix, 0, 1, outputs, true,
           heads > 0 ? std::vector{heads, inputs / heads, size_t(outputs)}
                     : std::vector{inputs, size_t(outputs)});
    vector(bias, weights.bias, outputs, {size_t(outputs)});
  }

  /// [head, width, d], from those outputs of a joined projection.
  void heads(const std::string& module, const std::string& letter, const LinearWeights& weights,
             int first, int count, int dim) {
    matrix(module + "W_" + letter, weights.matrix, first, count, dim, true,
           {size_t(count), size_t(width_), size_t(dim)});
    vector(module + "b_" + letter, weights.bias != nullptr ? weights.bias + first : nullptr,
           count * dim, {size_t(count), size_t(dim)});
  }

  const Transformer& model_;
  int width_;
  std::vector<NamedWeight> named_;
};

}  // namespace

std::vector<NamedWeight> name_weights(const Transformer& model) {
  return WeightNamer(model).list();
}

}  // namespace clearhead
