#include "model/pass.h"

#include <algorithm>

#include "model/head_inputs.h"

namespace clearhead {
namespace {

int count_needed_layers(const StackSpec& stack, Batch batch) {
  int count = 0;
  for (const Sequence& sequence : batch) {
    if (sequence.outputs > 0 || sequence.cache != nullptr) return stack.depth();
    for (const Probe* probe : sequence.probes) {
      const HookPoint point = probe->point();
      if (point.side != stack.side) continue;
      count = std::max(count, point.module == Module::ln_final ? stack.depth() : point.layer + 1);
    }
  }
  return count;
}

}  // namespace

Pass::Pass(const Backend& backend, const Spec& spec, const StackSpec& stack,
           const StackWeights& weights, Context& context, Batch batch)
    : spec_(spec),
      stack_(stack),
      context_(context),
      operations_(backend, context.arena, context.tape),
      rows_(spec.positions, context, batch),
      taps_(operations_, rows_, context, stack.side),
      attention_(operations_, context, stack.shape, rows_, taps_),
      positions_(operations_, context, batch, spec.positions, stack, weights),
      stream_(context.arena.tensor(rows_.size(), spec.width)),
      scratch_(context.arena.mark()),
      layers_needed_(context.passed_points != nullptr ? stack.depth()
                                                      : count_needed_layers(stack, batch)) {}

Tensor Pass::tap_copy(Site site, Tensor x) {
  return tap(site, taps_.watched(Module::none, site) ? operations_.copy(x) : x);
}

void Pass::tap_head_inputs(Tensor qkv, const SublayerWeights& weights) {
  const bool is_normed = stack_.layers[layer_].sublayers[0].norm == NormPlacement::before;
  const HeadShape shape = stack_.shape;
  HeadInputs inputs{.operations = operations_,
                    .stream = stream_.slice_rows(0, qkv.rows),
                    .norm = is_normed ? spec_.norm.op(weights.norm) : NormOp{NormKind::none},
                    .weights = weights.qkv,
                    .qkv = qkv,
                    .dim = shape.dim};
  for (const Site site : {Site::q_input, Site::k_input, Site::v_input}) {
    taps_.reach(Module::none, site);
    inputs.first_output += inputs.heads * shape.dim;
    inputs.heads = site == Site::q_input ? shape.heads : shape.kv_heads;
    if (taps_.has_probes()) inputs.serve(taps_, rows_, site);
  }
}

Tensor Pass::norm(Tensor x, const NormWeights& weights, Module module) {
  NormOp op = spec_.norm.op(weights);
  if (!taps_.watched(module, Site::scale) && !taps_.watched(module, Site::normalized)) {
    return operations_.norm(x, op);
  }
  const Tensor scale = tap(module, Site::scale, operations_.norm_scale(x, spec_.norm.op()));
  x = tap(module, Site::normalized, operations_.norm(x, {.kind = op.kind, .scale_in = scale}));
  op.kind = NormKind::none;  // The gain and bias are left.
  return operations_.norm(x, op);
}

Tensor Pass::norm_heads(Tensor x, const NormWeights& weights, QkNorm kind) {
  NormOp op = spec_.norm.op(weights);
  if (kind == QkNorm::per_head) op.group = stack_.shape.dim;
  return operations_.norm(x, op);
}

Tensor Pass::rotate(Tensor x, const RotarySpec& rotary) {
  operations_.rotate(x, {positions_.cos_sin(rotary), stack_.shape.dim, rotary.pairing});
  return x;
}

// A token's choice depends on its own sequence alone, so a batch can be cut up in any way.
Tensor Pass::dropout(Tensor x, Site site) {
  if (context_.dropout == 0) return x;
  std::vector<uint64_t> keys;
  for (const Sequence& sequence : rows_.joined()) {
    const RandomKey key =
        sequence.noise[static_cast<int>(stack_.side)][layer_][static_cast<int>(site)];
    for (int row = 0; row < sequence.size(); ++row) keys.push_back(key[row].bits());
  }
  operations_.dropout(x, context_.dropout, std::move(keys));
  return x;
}

Tensor Pass::linear(Tensor x, const LinearWeights& weights, Module module, Site site,
                    const Epilogue& then) {
  if (!taps_.watched(module, site)) return operations_.linear(x, weights, then);
  return operations_.finish(tap(module, site, linear(x, weights)), then);
}

Tensor Pass::project(Tensor mixed, const LinearWeights& weights, Module mixer) {
  const Tensor out = linear(mixed, weights);
  if (shows_heads(mixer)) taps_.show_head_results(mixer, mixed, stack_.shape.heads, weights, out);
  return out;
}

Tensor Pass::add_to_stream(Tensor stream, Tensor output, Site site) {
  if (spec_.output_scale != 1) output = operations_.finish(output, {.scale = spec_.output_scale});
  return operations_.finish(dropout(tap(site, output), site), {.residual = stream});
}

Tensor Pass::project_and_add(Tensor stream, Tensor mixed, const LinearWeights& weights,
                             const SublayerHooks& hooks) {
  if (shows_heads(hooks.mixer) || context_.dropout != 0 || spec_.output_scale != 1) {
    return add_to_stream(stream, project(mixed, weights, hooks.mixer), hooks.output);
  }
  return linear(mixed, weights, Module::none, hooks.output, {.residual = stream});
}

Tensor Pass::attention(Tensor q, Tensor k, Tensor v, const AttentionSpec& spec) {
  const AttentionOp op{.shape = stack_.shape,
                       .scale = spec.scale,
                       .causal = stack_.causal,
                       .queries = q,
                       .window = spec.window,
                       .distance_bias = positions_.distance_bias(),
                       .score_cap = spec.score_cap};
  Tensor z = context_.arena.tensor(stream_.rows, q.cols).slice_rows(0, q.rows);
  attention_.self_attention(layer_, op, k, v, z);
  while (const Fork* fork = rows_.join(layer_, true)) {
    operations_.backend().copy(fork->stream, stream_.slice_rows(z.rows, fork->z.rows));
    operations_.backend().copy(fork->z, z.slice_rows(z.rows, fork->z.rows));
    z.rows += fork->z.rows;
  }
  return z;
}

Tensor Pass::cross_attention(Tensor q, const AttentionSpec& spec) {
  const AttentionOp op{
      .shape = stack_.shape, .scale = spec.scale, .queries = q, .score_cap = spec.score_cap};
  const Tensor z = context_.arena.tensor(q.rows, q.cols);
  attention_.cross_attention(layer_, op, z);
  return z;
}

void Pass::store_cross_kv(Tensor k, Tensor v) {
  attention_.store(layer_, k, v);
  if (context_.tape != nullptr) context_.cross_kv.emplace_back(k, v);
}

Tensor Pass::enter_layer(int layer, Tensor x) {
  if (context_.heartbeat != nullptr) (*context_.heartbeat)();
  layer_ = layer;
  taps_.enter_layer(layer);
  if (context_.tape != nullptr && x) return stream_ = x;  // The backward pass needs everything.
  int rows = x.rows;
  operations_.backend().copy(x, stream_.slice_rows(0, rows));
  while (const Fork* fork = rows_.join(layer, false)) {
    operations_.backend().copy(fork->stream, stream_.slice_rows(rows, fork->stream.rows));
    rows += fork->stream.rows;
  }
  context_.arena.rewind(scratch_);
  if (context_.tape != nullptr) context_.tape->watch(stream_);
  return stream_.slice_rows(0, rows);
}

void Pass::select_rows(Tensor& x, Tensor& z) {
  x = stream_.slice_rows(0, z.rows);
  if (layer_ + 1 != stack_.depth() || stack_.has_cross_attention() || taps_.watched_later()) return;
  x = wanted_rows(x);
  z = wanted_rows(z);
}

}  // namespace clearhead
