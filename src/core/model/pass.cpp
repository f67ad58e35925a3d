#include "model/pass.h"

#include <algorithm>

#include "model/open_attention.h"
#include "model/positions.h"

namespace clearhead {

Pass::Pass(const Backend& backend, const Spec& spec, const StackSpec& stack,
           const StackWeights& weights, Context& context, Batch batch)
    : backend_(backend),
      operations_(backend, context.arena, context.tape),
      spec_(spec),
      stack_(stack),
      context_(context),
      all_(batch),
      batch_(forked() ? batch.first(0) : batch) {
  context.ids.clear();
  context.positions.clear();
  context.types.clear();
  context.spans.clear();
  for (const Sequence& sequence : batch) admit(sequence);
  if (forked() && batch[0].fork->trunk != nullptr) {
    const int keys = std::ranges::max(context.spans, {}, &AttentionSpan::keys).keys;
    fork_store_ = context.arena.bytes(backend.kv_bytes(stack.shape, keys));
  }
  prepare_positions(weights);
  stream_ = fresh(static_cast<int>(context.ids.size()), spec.width);
  scratch_ = context.arena.mark();
}

void Pass::admit(const Sequence& sequence) {
  const Fork* fork = sequence.fork;
  const int past = sequence.cache != nullptr ? sequence.cache->length()
                   : fork != nullptr         ? fork->position
                                             : 0;
  AttentionSpan span{.first_row = static_cast<int>(context_.ids.size()),
                     .rows = sequence.size(),
                     .first_position = past,
                     .keys = past + sequence.size()};
  // Without a cache, keys and values last for one layer, and the layers share their room.
  if (sequence.cache == nullptr && (fork == nullptr || fork->trunk == nullptr)) {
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

Tensor Pass::norm(Tensor x, const NormWeights& weights, Module module) {
  if (!watched(module, Site::scale) && !watched(module, Site::normalized)) {
    return operations_.norm(x, {spec_.norm, spec_.norm_epsilon, weights.gain, weights.bias});
  }
  const Tensor scale = operations_.norm_scale(x, {spec_.norm, spec_.norm_epsilon});
  x = operations_.norm(x, {.kind = spec_.norm, .scale_in = tap(module, Site::scale, scale)});
  return operations_.norm(tap(module, Site::normalized, x),
                          {.kind = NormKind::none, .gain = weights.gain, .bias = weights.bias});
}

Tensor Pass::norm_heads(Tensor x, const NormWeights& weights) {
  NormOp op{spec_.norm, spec_.norm_epsilon, weights.gain, weights.bias};
  op.group = stack_.shape.dim;
  return operations_.norm(x, op);
}

Tensor Pass::rotate(Tensor x) {
  operations_.rotate(x, {turns_, stack_.shape.dim, spec_.positions.pairing});
  return x;
}

Tensor Pass::linear(Tensor x, const LinearWeights& weights, Epilogue then, Module module,
                    Site site) {
  if (!watched(module, site)) return linear(x, weights, then);
  return operations_.finish(tap(module, site, linear(x, weights)), then);
}

Tensor Pass::write_back(Tensor stream, Tensor found, const LinearWeights& weights, Module attention,
                        Site site) {
  const bool by_head = attention != Module::none && watched(attention, Site::result);
  if (!by_head && context_.dropout == 0) {
    return linear(found, weights, {.residual = stream}, Module::none, site);
  }
  const Tensor out = linear(found, weights);
  for (size_t i = 0; by_head && i < batch_.size(); ++i)
    show_results(attention, i, found, weights, out);
  return operations_.finish(dropout(tap(site, out), site), {.residual = stream});
}

// A token's choice depends on its own sequence alone, so a batch can be cut up in any way.
Tensor Pass::dropout(Tensor x, Site site) {
  if (context_.dropout == 0) return x;
  std::vector<uint64_t> keys;
  for (const Sequence& sequence : batch_) {
    const RandomKey key =
        sequence.noise[static_cast<int>(stack_.side)][layer_][static_cast<int>(site)];
    for (int row = 0; row < sequence.size(); ++row) keys.push_back(key[row].bits());
  }
  operations_.dropout(x, context_.dropout, std::move(keys));
  return x;
}

// One product serves all heads, so their shares are worked out on the side. Only if one is edited
// does their sum replace it.
void Pass::show_results(Module module, size_t sequence, Tensor z, const LinearWeights& weights,
                        Tensor out) {
  const auto wants = [&](const Probe* probe) {
    return probe->point() == here(module, Site::result);
  };
  const std::span<Probe* const> probes = batch_[sequence].probes;
  if (std::ranges::none_of(probes, wants)) return;
  const AttentionSpan& span = context_.spans[sequence];
  const HeadShape shape = stack_.shape;
  z = z.slice_rows(span.first_row, span.rows);
  out = out.slice_rows(span.first_row, span.rows);
  if (context_.tape != nullptr)
    record_results(here(module, Site::result), sequence, z, weights.matrix, out);

  const ArenaScope scope(context_.arena);
  const Tensor results = fresh(span.rows, shape.heads * out.cols);
  const auto share = [&](int head) { return results.slice_cols(head * out.cols, out.cols); };
  for (int head = 0; head < shape.heads; ++head) {
    Matrix part = weights.matrix;
    part.first_input = head * shape.dim;
    backend_.linear(z.slice_cols(part.first_input, shape.dim), part, {}, share(head));
  }
  bool edited = false;
  for (Probe* probe : probes) {
    if (!wants(probe)) continue;
    probe->visit(backend_, {results, span.first_position});
    edited = edited || probe->edits();
  }
  if (!edited) return;
  backend_.elementwise(share(0), {.bias = weights.bias}, out);
  for (int head = 1; head < shape.heads; ++head)
    backend_.elementwise(out, {.residual = share(head)}, out);
}

void Pass::store(Tensor k, Tensor v) {
  for (size_t i = 0; i < batch_.size(); ++i) {
    if (batch_[i].cache != nullptr) context_.spans[i].kv = batch_[i].cache->layer(layer_);
  }
  backend_.store_kv(stack_.shape, spans(), k, v);
}

void Pass::offer(Tensor k, Tensor v) {
  store(k, v);
  if (context_.tape != nullptr) context_.offered.emplace_back(k, v);
}

Tensor Pass::attention(Tensor q, Tensor k, Tensor v) {
  const LayerSpec& layer = stack_.layers[layer_];
  const AttentionOp op{stack_.shape, layer.attention_scale, stack_.causal, q,
                       spans(),      layer.window,          distance_bias_};
  Tensor z = fresh(stream_.rows, q.cols).slice_rows(0, q.rows);
  if (fork_store_ != nullptr) {
    attend_in_turn(op, k, v, z);
  } else {
    store(k, v);
    attend(Module::attn, op, 0, z);
    if (context_.tape != nullptr) record_attention(Module::attn, op, k, v, z);
  }
  while (const Fork* fork = next_fork()) {
    backend_.copy(fork->stream, stream_.slice_rows(z.rows, fork->z.rows));
    backend_.copy(fork->z, z.slice_rows(z.rows, fork->z.rows));
    z.rows += fork->z.rows;
    batch_ = all_.first(batch_.size() + 1);
  }
  return z;
}

// Forks take turns with one copy of their trunk's keys and values, each writing its own over the
// later positions. A copy for each would cost more than their attention does.
void Pass::attend_in_turn(AttentionOp op, Tensor k, Tensor v, Tensor z) {
  const KvCache* held = nullptr;
  int intact = 0;
  for (size_t i = 0; i < batch_.size(); ++i) {
    const Fork& fork = *batch_[i].fork;
    if (fork.trunk != nullptr && (fork.trunk != held || fork.position > intact)) {
      const auto floats =
          static_cast<int>(backend_.kv_bytes(op.shape, fork.position) / sizeof(float));
      const auto row = [&](std::byte* bytes) {
        return Tensor::dense(reinterpret_cast<float*>(bytes), 1, floats);
      };
      backend_.copy(row(fork.trunk->layer(layer_)), row(fork_store_));
    }
    held = fork.trunk;
    intact = fork.position;
    context_.spans[i].kv = fork_store_;
    op.spans = spans().subspan(i, 1);
    backend_.store_kv(op.shape, op.spans, k, v);
    attend(Module::attn, op, i, z);
  }
}

Tensor Pass::cross_attention(Tensor q) {
  context_.source_spans.assign(spans().begin(), spans().end());
  for (size_t i = 0; i < batch_.size(); ++i) {
    context_.source_spans[i].keys = batch_[i].source->length();
    context_.source_spans[i].kv = batch_[i].source->layer(layer_);
  }
  const Tensor z = fresh(q.rows, q.cols);
  const AttentionOp op{stack_.shape, stack_.layers[layer_].attention_scale, false, q,
                       context_.source_spans};
  attend(Module::cross_attn, op, 0, z);
  if (context_.tape != nullptr) {
    record_attention(Module::cross_attn, op, context_.offered[layer_].first,
                     context_.offered[layer_].second, z);
  }
  return z;
}

void Pass::attend(Module module, const AttentionOp& op, size_t first, Tensor z) {
  backend_.attention(op, z);
  for (size_t i = 0; has_probes_ && i < op.spans.size(); ++i) {
    OpenAttention{
        backend_, context_.arena, op, here(module, Site::pattern), batch_[first + i].probes, z}
        .serve(op.spans[i]);
  }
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
  if (context_.tape != nullptr) record_tap(point, x);
  return x;
}

const Fork* Pass::next_fork() const {
  const Fork* fork = batch_.size() < all_.size() ? all_[batch_.size()].fork : nullptr;
  return fork != nullptr && fork->layer == layer_ ? fork : nullptr;
}

Tensor Pass::enter_layer(int layer, Tensor x) {
  if (context_.heartbeat != nullptr) (*context_.heartbeat)();
  layer_ = layer;
  if (context_.tape != nullptr) return stream_ = x;  // The backward pass needs everything.
  int rows = x.rows;
  backend_.copy(x, stream_.slice_rows(0, rows));
  for (const Fork* fork = next_fork(); fork != nullptr && !fork->z; fork = next_fork()) {
    backend_.copy(fork->stream, stream_.slice_rows(rows, fork->stream.rows));
    rows += fork->stream.rows;
    batch_ = all_.first(batch_.size() + 1);
  }
  context_.arena.rewind(scratch_);
  return stream_.slice_rows(0, rows);
}

void Pass::settle_rows(Tensor& x, Tensor& z) {
  x = stream_.slice_rows(0, z.rows);
  if (layer_ + 1 != stack_.depth() || stack_.has_cross_attention()) return;
  for (const Sequence& sequence : batch_) {
    for (const Probe* probe : sequence.probes) {
      const HookPoint point = probe->point();
      const bool comes_later = point.layer == layer_ && point.site != Site::resid_pre &&
                               (point.module != Module::attn || point.site == Site::result);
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
