#include "model/attention_step.h"

#include <algorithm>

#include "model/open_attention.h"

namespace clearhead {
namespace {

/// The backward pass works each grid out again, so its edits are made again, on a tape of their
/// own.
class GridReplay {
 public:
  GridReplay(const Backend& backend, Arena& arena)
      : tape_(backend), operations_(backend, arena, &tape_) {}

  void forward(const std::vector<Probe*>& probes, const Slice& slice) {
    grid_ = probes.empty() ? Tensor{} : slice.values;
    if (!grid_) return;
    tape_.clear();
    tape_.watch(grid_);
    for (Probe* probe : probes) probe->replay(operations_, slice);
  }

  /// Turns the gradient of the edited grid into that of the grid before its edits.
  void backward(Tensor gradient) {
    if (!grid_) return;
    operations_.backend().copy(gradient, tape_.gradient(grid_));
    tape_.run_backward();
    operations_.backend().copy(tape_.gradient(grid_), gradient);
  }

 private:
  Tape tape_;
  Operations operations_;
  Tensor grid_;
};

/// One sequence's probes of one attention's grids.
struct GridProbes {
  std::vector<Probe*> scores;
  std::vector<Probe*> pattern;
};

void attention_backward(const Operations& operations, const AttentionOp& op,
                        AttentionGradients with, const std::vector<GridProbes>& probes) {
  GridReplay scores(operations.backend(), operations.arena());
  GridReplay pattern(operations.backend(), operations.arena());
  const auto serve = [&](GridStage stage, size_t span, int head, int position, Tensor grid) {
    switch (stage) {
      case GridStage::scores: return scores.forward(probes[span].scores, {grid, position, head});
      case GridStage::pattern: return pattern.forward(probes[span].pattern, {grid, position, head});
      case GridStage::pattern_gradient: return pattern.backward(grid);
      case GridStage::scores_gradient: return scores.backward(grid);
    }
  };
  const FunctionRef<void(GridStage, size_t, int, int, Tensor)> watch = serve;
  with.dq = operations.tape()->gradient(op.queries);
  if (op.distance_bias) with.d_distance_bias = operations.tape()->gradient(op.distance_bias);
  if (!probes.empty()) with.watch = &watch;
  operations.backend().backward().attention_backward(op, with);
}

/// Forks also read their prefixes' keys and values, which are not on the tape. Calls `backward`
/// with each sequence's keys and values in full.
void with_prefixes(const Operations& operations, const AttentionOp& op,
                   const AttentionGradients& own, const std::vector<const std::byte*>& prefixes,
                   FunctionRef<void(const AttentionGradients&)> backward) {
  const Backend& backend = operations.backend();
  const ArenaScope scope(operations.arena());
  int keys = 0;
  for (const AttentionSpan& span : op.spans) keys += span.keys;
  AttentionGradients all = own;
  for (Tensor* room : {&all.keys, &all.values, &all.dk, &all.dv})
    *room = operations.arena().tensor(keys, own.keys.cols);
  for (const Tensor gradient : {all.dk, all.dv}) backend.backward().clear(gradient);

  const auto for_each_span = [&](Tensor AttentionGradients::*field, const auto& use) {
    int end = 0;
    for (const AttentionSpan& span : op.spans) {
      end += span.keys;
      use((own.*field).slice_rows(span.first_row, span.rows),
          (all.*field).slice_rows(end - span.rows, span.rows));
    }
  };
  for (int i = 0, first = 0; i < std::ssize(prefixes); first += op.spans[i++].keys) {
    const int past = op.spans[i].first_position;
    backend.backward().load_kv(op.shape, prefixes[i], all.keys.slice_rows(first, past),
                               all.values.slice_rows(first, past));
  }
  for (const auto field : {&AttentionGradients::keys, &AttentionGradients::values})
    for_each_span(field, [&](Tensor from, Tensor to) { backend.copy(from, to); });
  backward(all);
  for (const auto field : {&AttentionGradients::dk, &AttentionGradients::dv}) {
    for_each_span(field,
                  [&](Tensor to, Tensor from) { backend.elementwise(from, {.residual = to}, to); });
  }
}

}  // namespace

AttentionStep::AttentionStep(const Operations& operations, Context& context, HeadShape shape,
                             BatchRows& rows, Taps& taps)
    : operations_(operations), context_(context), shape_(shape), rows_(rows), taps_(taps) {
  const auto room_for = [&](int keys) {
    return context.arena.bytes(operations.backend().kv_bytes(shape, keys));
  };
  if (rows.forked() && rows.all()[0].fork->prefix != nullptr) {
    fork_kv_ = room_for(std::ranges::max(context.spans, {}, &AttentionSpan::keys).keys);
    return;
  }
  // Without a cache, keys and values last for one layer, and the layers share their room.
  for (size_t i = 0; i < rows.all().size(); ++i) {
    if (rows.all()[i].cache == nullptr) context.spans[i].kv = room_for(context.spans[i].keys);
  }
}

void AttentionStep::store(int layer, Tensor k, Tensor v) {
  for (size_t i = 0; i < rows_.spans().size(); ++i) {
    const KvCache* cache = rows_.joined()[i].cache;
    if (cache == nullptr) continue;
    rows_.spans()[i].kv = cache->layer(layer);
    rows_.spans()[i].ring = cache->ring(layer);
  }
  operations_.backend().store_kv(shape_, rows_.spans(), k, v);
}

void AttentionStep::self_attention(int layer, AttentionOp op, Tensor k, Tensor v, Tensor z) {
  for (const Site site : {Site::attn_scores, Site::pattern}) taps_.reach(Module::attn, site);
  op.spans = rows_.spans();
  if (fork_kv_ != nullptr) {
    attend_fork_by_fork(layer, op, k, v, z);
  } else {
    store(layer, k, v);
    attend(Module::attn, op, 0, z);
  }
  if (context_.tape != nullptr) record(Module::attn, op, k, v, z);
}

// Forks share one copy of their prefix's keys and values, each writing its own over the later
// positions. A copy for each would cost more than their attention does.
void AttentionStep::attend_fork_by_fork(int layer, AttentionOp op, Tensor k, Tensor v, Tensor z) {
  const Backend& backend = operations_.backend();
  const KvCache* held = nullptr;
  int intact = 0;
  for (size_t i = 0; i < rows_.spans().size(); ++i) {
    const Fork& fork = *rows_.joined()[i].fork;
    if (fork.prefix != nullptr && (fork.prefix != held || fork.position > intact)) {
      const auto floats = static_cast<int>(backend.kv_bytes(shape_, fork.position) / sizeof(float));
      const auto row = [&](std::byte* bytes) {
        return Tensor::dense(reinterpret_cast<float*>(bytes), 1, floats);
      };
      backend.copy(row(fork.prefix->layer(layer)), row(fork_kv_));
    }
    held = fork.prefix;
    intact = fork.position;
    rows_.spans()[i].kv = fork_kv_;
    op.spans = rows_.spans().subspan(i, 1);
    backend.store_kv(shape_, op.spans, k, v);
    attend(Module::attn, op, i, z);
  }
}

void AttentionStep::cross_attention(int layer, AttentionOp op, Tensor z) {
  // The keys and values were worked out earlier, but this is where they belong in the order.
  for (const Site site : {Site::k, Site::v, Site::attn_scores, Site::pattern}) {
    taps_.reach(Module::cross_attn, site);
  }
  context_.source_spans.assign(rows_.spans().begin(), rows_.spans().end());
  for (size_t i = 0; i < rows_.spans().size(); ++i) {
    context_.source_spans[i].keys = rows_.joined()[i].source->length();
    context_.source_spans[i].kv = rows_.joined()[i].source->layer(layer);
    context_.source_spans[i].ring = 0;
  }
  op.spans = context_.source_spans;
  attend(Module::cross_attn, op, 0, z);
  if (context_.tape == nullptr) return;
  const auto [k, v] = context_.cross_kv[layer];
  record(Module::cross_attn, op, k, v, z);
}

void AttentionStep::attend(Module module, const AttentionOp& op, size_t first, Tensor z) const {
  operations_.backend().attention(op, z);
  for (size_t i = 0; taps_.has_probes() && i < op.spans.size(); ++i) {
    const OpenAttention open{operations_.untaped(), op, taps_.here(module, Site::pattern),
                             rows_.joined()[first + i].probes, z};
    rows_.joined()[first + i].guard([&] { open.serve(op.spans[i]); });
  }
}

void AttentionStep::record(Module module, const AttentionOp& op, Tensor k, Tensor v,
                           Tensor z) const {
  std::vector<GridProbes> probes;
  if (taps_.watched(module, Site::attn_scores) || taps_.watched(module, Site::pattern)) {
    for (const Sequence& sequence : rows_.joined()) {
      probes.push_back({taps_.probes_at(module, Site::attn_scores, sequence),
                        taps_.probes_at(module, Site::pattern, sequence)});
    }
  }
  for (const GridProbes& each : probes) {
    if (!std::ranges::all_of(each.scores, &Probe::passes_gradient) ||
        !std::ranges::all_of(each.pattern, &Probe::passes_gradient)) {
      context_.tape->watch(z);
      return context_.tape->cut();
    }
  }
  std::vector<AttentionSpan> spans(op.spans.begin(), op.spans.end());
  for (AttentionSpan& span : spans)
    span.kv = nullptr;  // The caches do not last as long as the tape.
  std::vector<const std::byte*> prefixes;
  for (const Sequence& sequence : fork_kv_ != nullptr ? rows_.joined() : Batch())
    prefixes.push_back(sequence.fork->prefix->layer(taps_.here(module, Site::z).layer));

  context_.tape->record(z, [=, operations = operations_](Tensor dz) {
    AttentionOp with_spans = op;
    with_spans.spans = spans;
    const auto backward = [&](const AttentionGradients& with) {
      attention_backward(operations, with_spans, with, probes);
    };
    Tape& tape = *operations.tape();
    const AttentionGradients own{k, v, dz, {}, tape.gradient(k), tape.gradient(v)};
    prefixes.empty() ? backward(own)
                     : with_prefixes(operations, with_spans, own, prefixes, backward);
  });
}

}  // namespace clearhead
