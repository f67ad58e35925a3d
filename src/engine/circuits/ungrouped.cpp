#include "circuits/ungrouped.h"

#include <algorithm>
#include <numeric>

#include "base/system.h"

namespace clearhead {

Transformer with_ungrouped_heads(const Transformer& model) {
  Spec spec = model.spec();
  const HeadShape shape = spec.stack.shape;
  if (shape.kv_heads == shape.heads) return model;
  spec.stack.shape.kv_heads = shape.heads;

  std::vector<int> outputs(shape.q_width());  // Of the old matrix, for each of the new one's.
  std::iota(outputs.begin(), outputs.end(), 0);
  for (const int first : {shape.q_width(), shape.q_width() + shape.kv_width()}) {
    for (int i = 0; i < shape.q_width(); ++i)
      outputs.push_back(first + shape.kv_head_of(i / shape.dim) * shape.dim + i % shape.dim);
  }
  require_memory(3.0 * sizeof(float) * shape.q_width() * spec.width * spec.stack.depth(),
                 "each head's own keys and values", "use a smaller model");

  const Backend& backend = model.backend();
  Weights weights = model.weights();
  Arena storage = backend.make_arena();
  for (int layer = 0; layer < spec.stack.depth(); ++layer) {
    SublayerWeights& attention = weights.stack.blocks[layer][0];
    // Repeating every head as often leaves their mean square as it was.
    if (spec.stack.layers[layer].attention.qk_norm == QkNorm::all_heads) {
      const std::vector<float> shared = to_host(backend, attention.k_norm.gain, shape.kv_width());
      std::vector<float> own(shape.q_width());
      for (size_t i = 0; i < own.size(); ++i) own[i] = shared[outputs[own.size() + i] - own.size()];
      attention.k_norm.gain = upload(own, backend, storage);
    }
    LinearWeights& qkv = attention.qkv;
    if (qkv.bias != nullptr) {
      const std::vector<float> shared = to_host(backend, qkv.bias, qkv.matrix.outputs);
      std::vector<float> own(outputs.size());
      std::ranges::transform(outputs, own.begin(), [&](int output) { return shared[output]; });
      qkv.bias = upload(own, backend, storage);
    }
    const std::vector<float> rows = rows_to_host(backend, qkv.matrix, outputs);
    const auto read = [&](size_t first, size_t count, float* into) {
      std::copy_n(&rows[first * spec.width], count * spec.width, into);
    };
    // Rounding codes of a few bits again would move them.
    const bool is_coded = qkv.matrix.quantization || qkv.matrix.rest != nullptr;
    const std::span<const int> outliers = is_coded ? std::span<const int>() : qkv.matrix.outliers;
    qkv.matrix = backend.pack({.outputs = static_cast<int>(outputs.size()),
                               .inputs = spec.width,
                               .read = read,
                               .outliers = {outliers.begin(), outliers.end()},
                               .format = is_coded ? Dtype::f32 : qkv.matrix.format},
                              storage);
  }
  return model.with_weights(std::move(spec), std::move(weights), std::move(storage));
}

}  // namespace clearhead
