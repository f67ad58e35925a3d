// Tiled attention with an online softmax, which never holds n × n. Each query keeps a running
// maximum, a running sum and a weighted sum of values, rescaled whenever the maximum rises.
#include <algorithm>
#include <cmath>
#include <limits>

#include "cpu/kernels.h"
#include "cpu/kv_tiles.h"
#include "cpu/row_math.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {
namespace {

constexpr int kQueryBlock = 8 * kTileRows;
static_assert(kKeyTile % kBundle == 0);

/// Rows as the left side of a product: in the dtype's form, and with zeros up to a whole vector.
Tensor as_inputs(Dtype dtype, Tensor rows, Word* to, std::ptrdiff_t stride) {
  const auto convert = takes_floats(dtype) ? copy_padded : row_to_bf16;
  for (int i = 0; i < rows.rows; ++i) convert(rows.row(i), rows.cols, to + i * stride);
  return {to, rows.rows, rows.cols, stride};
}

/// One head's bias by distance, with its two ends repeated so that any tile's share lies in a row.
class DistanceBias {
 public:
  DistanceBias(const AttentionOp& op, int head) : reach_(op.bias_reach()) {
    if (!op.distance_bias) return;
    for (int i = 0; i <= 2 * (reach_ + kKeyTile); ++i) {
      padded_[i] = op.distance_bias.row(std::clamp(i - kKeyTile, 0, 2 * reach_))[head];
    }
  }

  /// For a tile whose first key lies `distance` after the query.
  [[nodiscard]] const float* from(int distance) const {
    return padded_ + std::clamp(distance + reach_ + kKeyTile, 0, 2 * reach_ + kKeyTile);
  }

 private:
  int reach_;
  float padded_[2 * (kMaxBiasReach + kKeyTile) + 1];
};

/// Up to kQueryBlock queries, and what they attend to: neighbouring positions of one head, or the
/// same few positions of several heads that share their keys, head after head.
struct QueryBlock {
  QueryBlock(Dtype dtype, const AttentionOp& op, const AttentionSpan& span, int head, int first,
             int heads = 1)
      : op(op),
        span(span),
        kv(dtype, op.shape, span, op.shape.kv_head_of(head)),
        bias(op, head),
        positions(std::min(kQueryBlock, span.rows - first)),
        rows(heads * positions),
        position(span.first_position + first),
        queries{query_words, rows, op.shape.dim, round_up(op.shape.dim, kLanes)},
        keys_begin(op.visible(span, position).begin / kKeyTile * kKeyTile),
        keys_end(op.visible(span, position + positions - 1).end) {
    const Tensor own = op.queries.slice_rows(span.first_row + first, positions);
    for (int i = 0; i < heads; ++i) {
      as_inputs(kv.dtype(), own.slice_cols((head + i) * op.shape.dim, op.shape.dim),
                queries.row(i * positions), queries.stride);
    }
  }

  /// What `score_tile` leaves its caller to multiply by, which the softmax does for free.
  [[nodiscard]] float pending_scale() const {
    return op.distance_bias || op.score_cap > 0 ? 1 : op.scale;
  }

  /// Fills `scores` with the tile's masked scores, and returns how many keys it has.
  /// Lanes past that count, up to a whole bundle, are masked too.
  int score_tile(int first_key, float (*scores)[kKeyTile]) const {
    const int count = std::min(kKeyTile, keys_end - first_key);
    kv.score(queries, first_key, count, scores[0]);
    for (int i = 0; i < rows && op.score_cap > 0; ++i) {
      soft_cap_row(scores[i], count, op.scale, op.score_cap);
    }
    const bool all_seen = op.visible(span, position + positions - 1).begin <= first_key &&
                          first_key + kKeyTile <= op.visible(span, position).end;
    if (all_seen && !op.distance_bias) return count;
    for (int i = 0; i < rows; ++i) {
      float* row = scores[i];
      if (op.distance_bias) {
        const float* add = bias.from(first_key - position - i);
        const Vec scale = splat(op.score_cap > 0 ? 1 : op.scale);
        for (int j = 0; j < count; j += kLanes) {
          store(mul_add(load(row + j), scale, load(add + j)), row + j);
        }
      }
      const AttentionOp::KeyRange visible = op.visible(span, position + i % positions);
      if (visible.begin <= first_key && first_key + kKeyTile <= visible.end) continue;
      for (int j = 0; j < round_up(count, kBundle); j += kLanes) {
        const IntVec key = lane_index() + (first_key + j);
        const IntVec seen = (key >= visible.begin) & (key < visible.end);
        store(seen ? load(row + j) : splat(kMasked), row + j);
      }
    }
    return count;
  }

  const AttentionOp& op;
  const AttentionSpan& span;
  KvTiles kv;
  DistanceBias bias;
  int positions;
  int rows;
  int position;
  alignas(64) Word query_words[kQueryBlock * kMaxHeadDim];
  Tensor queries;
  int keys_begin;
  int keys_end;
};

/// The softmax so far of each query in a block, in powers of two. Every step is a loop over all the
/// rows, so the processor overlaps one row's work with the next one's.
class RunningSoftmax {
 public:
  RunningSoftmax(int rows, float scale) : rows_(rows), scale_(scale * kLog2E) {
    std::fill_n(sums_, rows, Vec{});
    std::ranges::fill(largest_, std::numeric_limits<float>::lowest());
  }

  /// Turns a tile's scores into weights in place, in the form that a product of `dtype` takes.
  void absorb(float (*scores)[kKeyTile], int count, Dtype dtype, Tensor blends) {
    raise_largest(scores, count, blends);
    const Vec scale = splat(scale_);
    for (int i = 0; i < rows_; ++i) {
      const Vec largest = splat(largest_[i]);
      const auto exponent = [=](Vec score) { return (score - largest) * scale; };
      for (int j = 0; j < count; j += kBundle) {
        const Bundle weights = exp2(each(exponent, load_bundle(scores[i] + j)));
        sums_[i] += sum_of(weights);
        if (takes_floats(dtype)) {
          store(weights, scores[i] + j);
        } else {
          store(to_bf16(weights.v[0], weights.v[1]), scores[i] + j / 2);
          store(to_bf16(weights.v[2], weights.v[3]), scores[i] + j / 2 + kLanes);
        }
      }
    }
  }

  [[nodiscard]] float sum(int row) const { return sum_of_lanes(sums_[row]); }

 private:
  /// The largest score only has to keep the weights in range. Letting it lag by this much spares
  /// nearly every tile the rescaling.
  static constexpr float kSlack = 8;

  void raise_largest(float (*scores)[kKeyTile], int count, Tensor blends) {
    for (int i = 0; i < rows_; ++i) {
      Vec top = max_of(load_bundle(scores[i]));
      for (int j = kBundle; j < count; j += kBundle)
        top = max(max_of(load_bundle(scores[i] + j)), top);
      const float largest = max_of_lanes(top);
      const float rise = (largest - largest_[i]) * scale_;
      if (rise <= kSlack) continue;
      const float shrink = rise > kMostExponent ? 0 : std::exp2(-rise);
      largest_[i] = largest;
      sums_[i] *= shrink;
      float* blend = blends.row(i);
      for (int d = 0; d < blends.cols; d += kLanes) store(load(blend + d) * shrink, blend + d);
    }
  }

  int rows_;
  float scale_;
  Vec sums_[kQueryBlock];
  float largest_[kQueryBlock];
};

/// A zeroed buffer for a block's weighted sums of values.
struct Blends {
  Blends(int rows, int dim) : view(Tensor::dense(storage, rows, round_up(dim, kLanes))) {
    std::fill_n(storage, rows * view.cols, 0.0F);
  }
  alignas(64) float storage[kQueryBlock * kMaxHeadDim];
  Tensor view;
};

/// `out` is [positions, heads · dim].
void attend(const QueryBlock& block, Tensor out) {
  const int dim = block.op.shape.dim;
  const Blends blends(block.rows, dim);
  RunningSoftmax softmax(block.rows, block.pending_scale());

  alignas(64) float scores[kQueryBlock][kKeyTile];
  for (int key = block.keys_begin; key < block.keys_end; key += kKeyTile) {
    const int count = block.score_tile(key, scores);
    softmax.absorb(scores, count, block.kv.dtype(), blends.view);
    block.kv.mix({scores[0], block.rows, count, kKeyTile}, key, blends.view,
                 key + kKeyTile < block.keys_end);
  }

  for (int i = 0; i < block.rows; ++i) {
    const float sum = softmax.sum(i);
    const float inverse = sum == 0 ? 0 : 1 / sum;
    float* to = out.row(i % block.positions) + i / block.positions * dim;
    for (int d = 0; d < dim; d += kLanes) {
      store(load(blends.view.row(i) + d) * inverse, to + d, dim - d);
    }
  }
}

/// With few queries the time goes to reading keys and values, so the heads that share them go
/// together. Each task takes an equal run of all the sequences' heads.
void attend_by_groups(Dtype dtype, const AttentionOp& op, ThreadPool& pool, Tensor out) {
  const HeadShape shape = op.shape;
  const int group = shape.heads / shape.kv_heads;
  const int pairs = static_cast<int>(op.spans.size()) * shape.heads;
  const int share = pairs / group >= 4 * pool.threads() ? group : ceil_div(pairs, pool.threads());
  pool.run(ceil_div(pairs, share), [&](int task) {
    const int end = std::min(pairs, (task + 1) * share);
    for (int pair = task * share, heads = 0; pair < end; pair += heads) {
      const AttentionSpan& span = op.spans[pair / shape.heads];
      const int head = pair % shape.heads;
      heads = std::min({end - pair, group - head % group, kQueryBlock / std::max(span.rows, 1)});
      if (span.rows == 0) continue;
      attend(QueryBlock(dtype, op, span, head, 0, heads),
             out.slice_rows(span.first_row, span.rows)
                 .slice_cols(head * shape.dim, heads * shape.dim));
    }
  });
}

}  // namespace

void Kernels::attention(const AttentionOp& op, Tensor out) const {
  const int heads = op.shape.heads;
  const int dim = op.shape.dim;
  // A head of a sequence is one task, unless that leaves too few to share out. Its parts then take
  // every n-th block, as later blocks see more keys.
  const int pairs = static_cast<int>(op.spans.size()) * heads;
  int longest = 1;
  for (const AttentionSpan& span : op.spans) longest = std::max(longest, span.rows);
  if (op.shape.kv_heads < heads && longest <= kQueryBlock / 2 && !op.distance_bias && pairs > 0)
    return attend_by_groups(dtype_, op, pool_, out);
  const int parts =
      std::min(ceil_div(longest, kQueryBlock), ceil_div(16 * pool_.threads(), std::max(pairs, 1)));

  pool_.run(pairs * parts, [&](int task) {
    const AttentionSpan& span = op.spans[task / parts / heads];
    const int head = task / parts % heads;
    for (int first = task % parts * kQueryBlock; first < span.rows; first += parts * kQueryBlock) {
      const QueryBlock block(dtype_, op, span, head, first);
      attend(block, out.slice_rows(span.first_row + first, block.rows).slice_cols(head * dim, dim));
    }
  });
}

void Kernels::attention_scores(const AttentionOp& op, const AttentionSpan& span, int head,
                               Tensor scores) const {
  pool_.run(ceil_div(span.rows, kQueryBlock), [&](int task) {
    const QueryBlock block(dtype_, op, span, head, task * kQueryBlock);
    const Tensor out = scores.slice_rows(task * kQueryBlock, block.rows);
    for (int i = 0; i < block.rows; ++i) std::fill_n(out.row(i), span.keys, kMasked);
    alignas(64) float tile[kQueryBlock][kKeyTile];
    for (int key = block.keys_begin; key < block.keys_end; key += kKeyTile) {
      const int count = block.score_tile(key, tile);
      for (int i = 0; i < block.rows; ++i) {
        for (int j = 0; j < count; j += kLanes) {
          store(load(tile[i] + j) * block.pending_scale(), out.row(i) + key + j, count - j);
        }
      }
    }
  });
}

void Kernels::attention_mix(const AttentionOp& op, const AttentionSpan& span, int head,
                            Tensor pattern, Tensor out) const {
  const KvTiles kv(dtype_, op.shape, span, op.shape.kv_head_of(head));
  pool_.run(ceil_div(span.rows, kQueryBlock), [&](int task) {
    const int first = task * kQueryBlock;
    const Tensor weights = pattern.slice_rows(first, std::min(kQueryBlock, span.rows - first));
    const Blends blends(weights.rows, op.shape.dim);
    for (int key = 0; key < span.keys; key += kKeyTile) {
      alignas(64) Word words[kQueryBlock * kKeyTile];
      const Tensor tile = weights.slice_cols(key, std::min(kKeyTile, span.keys - key));
      kv.mix(as_inputs(kv.dtype(), tile, words, kKeyTile), key, blends.view,
             key + kKeyTile < span.keys);
    }
    Backend::copy(blends.view.slice_cols(0, out.cols), out.slice_rows(first, weights.rows));
  });
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
