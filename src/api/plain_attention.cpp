// Attention on the caller's own arrays, on the same kernels as a model's.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/system.h"
#include "clearhead/attention.hpp"
#include "cpu/levels.h"

namespace clearhead {
namespace {

void check_attention(const Array& q, const Array& k, const Array& v,
                     const AttentionOptions& options) {
  const auto refuse = [&](const std::string& why) {
    fail(ErrorKind::invalid_argument, "q, k and v have shapes [{}], [{}] and [{}], but {}",
         fmt::join(q.shape(), ", "), fmt::join(k.shape(), ", "), fmt::join(v.shape(), ", "), why);
  };
  for (const Array* array : {&q, &k, &v}) {
    if (array->shape().size() != 3 || array->size() == 0)
      refuse("each must be [head, position, d], and not empty");
    if (array->shape()[2] > kMaxHeadDim) refuse(fmt::format("d can be at most {}", kMaxHeadDim));
    if (array->shape()[0] * array->shape()[1] > 1 << 24 || array->shape()[0] > 1 << 16)
      refuse("that is too many heads or positions");
  }
  if (q.shape()[2] != k.shape()[2]) refuse("q and k must have the same d");
  if (k.shape()[0] != v.shape()[0] || k.shape()[1] != v.shape()[1])
    refuse("k and v must have the same heads and positions");
  if (q.shape()[0] % k.shape()[0] != 0) refuse("k's heads must divide q's");
  if (options.causal && q.shape()[1] > k.shape()[1])
    refuse("under a causal mask each query needs a key of its own");
  const std::vector<size_t>& bias = options.bias.shape();
  const std::vector<size_t> grid = {q.shape()[0], q.shape()[1], k.shape()[1]};
  if (options.bias.data() != nullptr && bias != grid &&
      bias != std::vector(grid.begin() + 1, grid.end())) {
    fail(ErrorKind::invalid_argument,
         "the bias has shape [{}], but must be [{}], with or without the first axis",
         fmt::join(bias, ", "), fmt::join(grid, ", "));
  }
  if (options.scale && !std::isfinite(*options.scale))
    fail(ErrorKind::invalid_argument, "the scale must be finite");
}

/// From [head, position, d] to a row for each position, each head padded with zeros to `dim`.
Tensor join_heads(const Array& array, int dim, float scale, Arena& arena) {
  const std::vector<size_t>& shape = array.shape();
  const Tensor rows = arena.tensor(static_cast<int>(shape[1]), static_cast<int>(shape[0]) * dim);
  const float* from = array.data();
  for (size_t head = 0; head < shape[0]; ++head) {
    for (int row = 0; row < rows.rows; ++row, from += shape[2]) {
      float* to = rows.row(row) + head * dim;
      std::fill(std::transform(from, from + shape[2], to, [&](float x) { return x * scale; }),
                to + dim, 0.0F);
    }
  }
  return rows;
}

}  // namespace

AttentionResult attention(const Array& q, const Array& k, const Array& v,
                          const AttentionOptions& options) {
  check_attention(q, k, v, options);
  static const Backend& backend =
      *cpu::make_backend(0).release();  // Its threads last until the process ends.
  const size_t heads = q.shape()[0];
  const auto queries = static_cast<int>(q.shape()[1]);
  const auto keys = static_cast<int>(k.shape()[1]);
  const auto out_dim = static_cast<int>(v.shape()[2]);
  const HeadShape shape{static_cast<int>(heads), static_cast<int>(k.shape()[0]),
                        std::max(static_cast<int>(q.shape()[2]), out_dim)};
  const bool in_the_open = options.weights || options.bias.data() != nullptr;
  const size_t grid_size = size_t{1} * queries * keys;
  const double floats =
      3.0 * queries * shape.q_width() + 2.0 * keys * shape.kv_width() +
      static_cast<double>(grid_size) *
          static_cast<double>((in_the_open ? 1 : 0) + (options.weights ? heads : 0));
  require_memory(sizeof(float) * floats + static_cast<double>(backend.kv_bytes(shape, keys)),
                 "this attention", "use fewer positions");

  Arena arena;
  const float scale = options.scale.value_or(1 / std::sqrt(static_cast<float>(q.shape()[2])));
  AttentionSpan span{.rows = keys, .keys = keys, .kv = arena.bytes(backend.kv_bytes(shape, keys))};
  backend.store_kv(shape, {&span, 1}, join_heads(k, shape.dim, 1, arena),
                   join_heads(v, shape.dim, 1, arena));
  span.rows = queries;
  span.first_position = options.causal ? keys - queries : 0;
  const AttentionOp op{
      shape, 1, options.causal, join_heads(q, shape.dim, scale, arena), {&span, 1}};
  const Tensor z = arena.tensor(queries, shape.q_width());
  constexpr int kBandQueries = 1024;
  for (int row = 0; !in_the_open && row < queries; row += kBandQueries) {
    if (options.heartbeat) options.heartbeat();
    const AttentionSpan band{row, std::min(kBandQueries, queries - row), span.first_position + row,
                             keys, span.kv};
    backend.attention({shape, 1, options.causal, op.queries, {&band, 1}}, z);
  }

  AttentionResult result{Array({heads, q.shape()[1], v.shape()[2]})};
  if (options.weights) result.weights = Array({heads, q.shape()[1], k.shape()[1]});
  Array bias = options.bias;
  for (int head = 0; head < shape.heads; ++head) {
    const Tensor own = z.slice_cols(head * shape.dim, shape.dim);
    if (in_the_open) {
      if (options.heartbeat) options.heartbeat();
      const ArenaScope scope(arena);
      const Tensor grid =
          options.weights ? Tensor::dense(result.weights.data() + head * grid_size, queries, keys)
                          : arena.tensor(queries, keys);
      backend.attention_scores(op, span, head, grid);
      if (bias.data() != nullptr)
        backend.elementwise(grid,
                            {.residual = Tensor::dense(bias.data() + head * grid_size % bias.size(),
                                                       queries, keys)},
                            grid);
      backend.softmax(grid, grid);
      backend.attention_mix(op, span, head, grid, own);
    }
    backend.copy(own.slice_cols(0, out_dim),
                 Tensor::dense(result.output.data() + size_t{1} * head * queries * out_dim, queries,
                               out_dim));
  }
  return result;
}

}  // namespace clearhead
