#include "model/pass.h"

#include <algorithm>

#include "model/positions.h"

namespace clearhead {

Pass::Pass(const Backend& backend, const Spec& spec, const StackSpec& stack,
           const StackWeights& weights, Context& context, Batch batch)
    : backend_(backend), spec_(spec), stack_(stack), context_(context), batch_(batch) {
  context.ids.clear();
  context.positions.clear();
  context.types.clear();
  context.spans.clear();
  for (const Sequence& sequence : batch) admit(sequence);
  prepare_positions(weights);
  stream_ = fresh(static_cast<int>(context.ids.size()), spec.width);
  scratch_ = context.arena.mark();
}

void Pass::admit(const Sequence& sequence) {
  const int past = sequence.cache != nullptr ? sequence.cache->length() : 0;
  AttentionSpan span{.first_row = static_cast<int>(context_.ids.size()),
                     .rows = sequence.size(),
                     .first_position = past,
                     .keys = past + sequence.size()};
  // Without a cache, keys and values last for one layer, and the layers share their room.
  if (sequence.cache == nullptr) {
    span.kv = context_.arena.bytes(backend_.kv_bytes(stack_.shape, span.keys));
  }
  context_.spans.push_back(span);

  const PositionSpec& places = spec_.positions;
  int position = places.offset + past;
  for (const int id : sequence.ids) {
    context_.ids.push_back(id);
    context_.positions.push_back(id == places.padding_token ? places.offset - 1 : position++);
  }
  context_.types.insert(context_.types.end(), sequence.types.begin(), sequence.types.end());
  context_.types.resize(context_.ids.size());
  has_probes_ = has_probes_ || !sequence.probes.empty();
  wanted_ += sequence.outputs;
}

// What every layer shares is worked out once.
void Pass::prepare_positions(const StackWeights& weights) {
  const PositionSpec& places = spec_.positions;
  if (places.kind == PositionKind::rotary) {
    turns_ = fresh(static_cast<int>(context_.ids.size()),
                   2 * static_cast<int>(places.frequencies.size()));
    context_.turns.resize(static_cast<size_t>(turns_.rows) * turns_.cols);
    const Tensor host = Tensor::dense(context_.turns.data(), turns_.rows, turns_.cols);
    for (int row = 0; row < host.rows; ++row) {
      write_turns(context_.positions[row], places.frequencies, host.row(row));
    }
    backend_.copy(host, turns_);
  }
  if (places.buckets > 0) {
    context_.buckets.clear();
    for (int distance = -places.reach; distance <= places.reach; ++distance) {
      context_.buckets.push_back(distance_bucket(places, stack_.causal, distance));
    }
    distance_bias_ = lookup(weights.distance_bias, context_.buckets);
  }
}

Tensor Pass::lookup(const Matrix& table, std::span<const int> ids, float scale) {
  const Tensor out = fresh(static_cast<int>(ids.size()), table.inputs);
  backend_.lookup(table, ids, out);
  if (scale != 1) backend_.elementwise(out, {.scale = scale}, out);
  return out;
}

Tensor Pass::add(Tensor a, Tensor b) {
  const Tensor out = fresh(a.rows, a.cols);
  backend_.elementwise(a, {.residual = b}, out);
  return out;
}

Tensor Pass::norm(Tensor x, const NormWeights& weights, Module module) {
  const Tensor out = fresh(x.rows, x.cols);
  if (!watched(module, Site::scale) && !watched(module, Site::normalized)) {
    backend_.norm(x, {spec_.norm, spec_.norm_epsilon, weights.gain, weights.bias}, out);
    return out;
  }
  const Tensor scale = fresh(x.rows, 1);
  backend_.norm(x, {.kind = spec_.norm, .epsilon = spec_.norm_epsilon, .scale_out = scale}, out);
  backend_.norm(x, {.kind = spec_.norm, .scale_in = tap(module, Site::scale, scale)}, out);
  tap(module, Site::normalized, out);
  backend_.norm(out, {.kind = NormKind::none, .gain = weights.gain, .bias = weights.bias}, out);
  return out;
}

Tensor Pass::norm_heads(Tensor x, const NormWeights& weights) {
  const Tensor out = fresh(x.rows, x.cols);
  NormOp op{spec_.norm, spec_.norm_epsilon, weights.gain, weights.bias};
  op.group = stack_.shape.dim;
  backend_.norm(x, op, out);
  return out;
}

Tensor Pass::rotate(Tensor x) {
  backend_.rotate(x, {turns_, stack_.shape.dim, spec_.positions.pairing});
  return x;
}

Tensor Pass::linear(Tensor x, const LinearWeights& weights, Epilogue then) {
  const Tensor out = fresh(x.rows, weights.matrix.outputs);
  then.bias = weights.bias;
  backend_.linear(x, weights.matrix, then, out);
  return out;
}

Tensor Pass::linear(Tensor x, const LinearWeights& weights, Epilogue then, Module module,
                    Site site) {
  if (!watched(module, site)) return linear(x, weights, then);
  const Tensor out = tap(module, site, linear(x, weights));
  backend_.elementwise(out, then, out);
  return out;
}

void Pass::store(Tensor k, Tensor v) {
  for (size_t i = 0; i < batch_.size(); ++i) {
    if (batch_[i].cache != nullptr) context_.spans[i].kv = batch_[i].cache->layer(layer_);
  }
  backend_.store_kv(stack_.shape, context_.spans, k, v);
}

Tensor Pass::attention(Module module, Tensor q) {
  const LayerSpec& layer = stack_.layers[layer_];
  AttentionOp op{.shape = stack_.shape, .scale = layer.attention_scale, .queries = q};
  if (module == Module::cross_attn) {
    context_.source_spans = context_.spans;
    for (size_t i = 0; i < batch_.size(); ++i) {
      context_.source_spans[i].keys = batch_[i].source->length();
      context_.source_spans[i].kv = batch_[i].source->layer(layer_);
    }
    op.spans = context_.source_spans;
  } else {
    op.spans = context_.spans;
    op.causal = stack_.causal;
    op.window = layer.window;
    op.distance_bias = distance_bias_;
  }

  const Tensor z = fresh(q.rows, q.cols);
  backend_.attention(op, z);
  if (watched(module, Site::attn_scores) || watched(module, Site::pattern)) {
    for (size_t i = 0; i < batch_.size(); ++i) {
      for (int head = 0; head < op.shape.heads; ++head) open_head(module, op, i, head, z);
    }
  }
  return z;
}

// The fused kernel keeps no pattern, so a wanted one is worked out again from Q and K.
void Pass::open_head(Module module, const AttentionOp& op, size_t sequence, int head, Tensor z) {
  const auto wants = [&](const Probe* probe) {
    const HookPoint point = probe->point();
    return point.is_grid() && point == here(module, point.site) && probe->wants_head(head);
  };
  AttentionSpan span = op.spans[sequence];
  int begin = span.rows;
  int end = 0;
  bool edited = false;
  for (const Probe* probe : batch_[sequence].probes) {
    if (!wants(probe)) continue;
    edited = edited || probe->edits();
    for (int row = 0; row < span.rows; ++row) {
      if (!probe->wants_position(span.first_position + row)) continue;
      begin = std::min(begin, row);
      end = std::max(end, row + 1);
    }
  }
  if (begin >= end) return;
  span.first_row += begin;
  span.first_position += begin;
  span.rows = end - begin;

  const ArenaScope scope(context_.arena);
  const Tensor grid = fresh(span.rows, span.keys);
  const auto show = [&](Site site) {
    for (Probe* probe : batch_[sequence].probes) {
      if (wants(probe) && probe->point().site == site) {
        probe->visit(backend_, {grid, span.first_position, head});
      }
    }
  };
  backend_.attention_scores(op, span, head, grid);
  show(Site::attn_scores);
  backend_.softmax(grid, grid);
  show(Site::pattern);
  if (!edited) return;
  const int dim = op.shape.dim;
  backend_.attention_mix(op, span, head, grid,
                         z.slice_rows(span.first_row, span.rows).slice_cols(head * dim, dim));
}

bool Pass::watched(Module module, Site site) const {
  const HookPoint point = here(module, site);
  return has_probes_ && std::ranges::any_of(batch_, [&](const Sequence& sequence) {
           return std::ranges::any_of(sequence.probes,
                                      [&](const Probe* probe) { return probe->point() == point; });
         });
}

Tensor Pass::tap(Module module, Site site, Tensor x) {
  if (!has_probes_) return x;
  const HookPoint point = here(module, site);
  for (size_t i = 0; i < batch_.size(); ++i) {
    const AttentionSpan& span = context_.spans[i];
    for (Probe* probe : batch_[i].probes) {
      if (probe->point() != point) continue;
      probe->visit(backend_, {x.slice_rows(span.first_row, span.rows), span.first_position});
    }
  }
  return x;
}

Tensor Pass::enter_layer(int layer, Tensor x) {
  layer_ = layer;
  const Tensor carried = stream_.slice_rows(0, x.rows);
  backend_.copy(x, carried);
  context_.arena.rewind(scratch_);
  return carried;
}

void Pass::drop_unwanted_rows(Tensor& x, Tensor& z) {
  if (layer_ + 1 != stack_.depth() || stack_.has_cross_attention()) return;
  for (const Sequence& sequence : batch_) {
    for (const Probe* probe : sequence.probes) {
      const HookPoint point = probe->point();
      const bool comes_later = point.layer == layer_ && point.module != Module::attn;
      if (point.side == stack_.side && (comes_later || point.module == Module::ln_final)) return;
    }
  }
  x = wanted_rows(x);
  z = wanted_rows(z);
}

Tensor Pass::wanted_rows(Tensor x) {
  if (x.rows == wanted_) return x;
  const Tensor out = fresh(wanted_, x.cols);
  int row = 0;
  for (size_t i = 0; i < batch_.size(); ++i) {
    const AttentionSpan& span = context_.spans[i];
    const int count = batch_[i].outputs;
    backend_.copy(x.slice_rows(span.first_row + span.rows - count, count),
                  out.slice_rows(row, count));
    row += count;
  }
  return out;
}

}  // namespace clearhead
