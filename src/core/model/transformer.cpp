#include "model/transformer.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/system.h"
#include "model/block.h"

namespace clearhead {
namespace {

/// A generous guess at what one token's activations take inside a block.
double bytes_per_row(const Spec& spec, const StackSpec& stack, bool every_expert = false) {
  double mlp = 0;
  for (const LayerSpec& layer : stack.layers) {
    const double experts = every_expert ? layer.mlp.experts.count : layer.mlp.experts.per_token;
    mlp = std::max(mlp, 2 * std::max(experts, 1.0) * layer.mlp.width + 3 * experts * spec.width);
  }
  return sizeof(float) * (8.0 * spec.width + 6.0 * stack.shape.heads * stack.shape.dim + mlp);
}

/// Refuses what a Spec can describe, but the block and the analyses would get wrong.
Spec checked(Spec spec) {
  for (const StackSpec* stack : {&spec.reader(), &std::as_const(spec).stack}) {
    for (const LayerSpec& layer : stack->layers) {
      std::set<Mixer> mixers;
      for (const SublayerSpec& sublayer : layer.sublayers) mixers.insert(sublayer.mixer);
      if (!mixers.empty() && mixers.size() == layer.sublayers.size() &&
          layer.sublayers[0].mixer == Mixer::attention) {
        continue;
      }
      fail(ErrorKind::unsupported,
           "{}: a block must begin with self-attention, and have no kind of sublayer twice",
           spec.family);
    }
  }
  return spec;
}

}  // namespace

Transformer::Transformer(Spec spec, Weights weights, Arena storage,
                         std::shared_ptr<const Backend> backend)
    : spec_(std::make_shared<Spec>(checked(std::move(spec)))),
      stored_(std::make_shared<Stored>(
          Stored{std::move(backend), std::move(storage), std::move(weights)})) {}

Transformer Transformer::with_heartbeat(std::function<void()> heartbeat) const {
  Transformer copy = *this;
  if (!heartbeat) return copy;
  copy.heartbeat_ = [earlier = heartbeat_, added = std::move(heartbeat)] {
    if (earlier) earlier();
    added();
  };
  return copy;
}

Transformer Transformer::with_spec(Spec spec) const {
  Transformer copy = *this;
  copy.spec_ = std::make_shared<Spec>(checked(std::move(spec)));
  return copy;
}

Transformer Transformer::with_weights(Spec spec, Weights weights, Arena storage) const {
  Transformer copy = with_spec(std::move(spec));
  copy.stored_ = std::make_shared<Stored>(
      Stored{stored_->backend, std::move(storage), std::move(weights), stored_});
  return copy;
}

KvCache Transformer::make_cache(Retain retain) const {
  static_assert(kStepRows <= KvCache::kSlack);
  return {backend(), spec_->stack, retain};
}

void Transformer::check_ids(std::span<const int> ids) const {
  if (ids.empty()) fail(ErrorKind::invalid_argument, "the prompt is empty");
  for (const int id : ids) {
    if (id >= 0 && id < spec_->vocab) continue;
    fail(ErrorKind::invalid_argument, "token id {} is outside the vocabulary, which is 0 to {}", id,
         spec_->vocab - 1);
  }
}

void Transformer::check(std::span<const int> ids, int past) const {
  check_ids(ids);
  if (past + ids.size() > static_cast<size_t>(spec_->context)) {
    fail(ErrorKind::too_large,
         "the prompt has {} tokens, but the model's context is {}; shorten it, or use "
         "`truncate=true`",
         past + ids.size(), spec_->context);
  }
}

Tensor Transformer::step(const StackSpec& stack, Context& context, Batch batch) const {
  for (const Sequence& sequence : batch) {
    if (KvCache* cache = sequence.cache)
      cache->begin_step(sequence.size(), cache->length() + sequence.size() + sequence.later);
  }
  Pass pass(backend(), *spec_, stack, weights().of(stack), context, batch);
  const Tensor vectors = run_stack(pass, weights().of(stack));
  // Only now, so that a probe that throws leaves every cache as it was.
  for (const Sequence& sequence : batch) {
    if (sequence.cache != nullptr) {
      sequence.cache->set_length(sequence.cache->length() + sequence.size());
    }
  }
  return vectors;
}

void Transformer::run(const StackSpec& stack, Context& context, Batch batch,
                      Receiver receive) const {
  for (const Sequence& sequence : batch) {
    const int past = sequence.cache != nullptr ? sequence.cache->length() : 0;
    check(sequence.ids, past);
    if (sequence.cache != nullptr) {
      // An edited pattern may put weight on any earlier token.
      if (past == 0 && edits_grid(sequence.probes)) sequence.cache->retain_all();
      sequence.cache->reserve(past + sequence.size());
    } else if (sequence.size() > kStepRows) {
      require_memory(bytes_per_row(*spec_, stack) * sequence.size(), "this text",
                     "use a shorter one");
    }
  }

  context.heartbeat = heartbeat_ ? &heartbeat_ : nullptr;
  // A step takes sequences while they fit. One with a cache and a mask may be cut, and go on in the
  // next.
  size_t next = 0;
  int taken = 0;
  while (next < batch.size()) {
    const size_t first = next;
    const int first_taken = taken;
    context.step.clear();
    for (int room = kStepRows; room > 0 && next < batch.size();) {
      const Sequence& whole = batch[next];
      const int left = whole.size() - taken;
      const int count = whole.cache != nullptr && stack.causal ? std::min(left, room) : left;
      if (count > room && !context.step.empty()) break;
      context.step.push_back(whole.part(taken, count));
      room -= count;
      taken = count < left ? taken + count : 0;
      if (taken == 0) ++next;
    }

    const ArenaScope scope(context.arena);
    const Tensor vectors = step(stack, context, context.step);
    int row = 0;
    for (size_t i = 0; i < context.step.size(); ++i) {
      const Sequence& whole = batch[first + i];
      const int delivered =
          std::max(0, (i == 0 ? first_taken : 0) - (whole.size() - whole.outputs));
      const int count = context.step[i].outputs;
      if (count > 0) receive({first + i, delivered, vectors.slice_rows(row, count)});
      row += count;
    }
  }
}

void Transformer::store_cross_kv(Context& context, Batch sources, Tensor vectors,
                                 std::span<KvCache> into) const {
  std::vector<Sequence> sequences;
  for (size_t i = 0; i < sources.size(); ++i) {
    into[i].reserve(sources[i].size());
    sequences.push_back({.ids = sources[i].ids, .cache = &into[i], .probes = sources[i].probes});
  }
  Pass pass(backend(), *spec_, spec_->stack, weights().stack, context, sequences);
  project_source(pass, vectors, weights().stack);
  for (size_t i = 0; i < sources.size(); ++i) into[i].set_length(sources[i].size());
}

KvCache Transformer::read_source(Context& context, Sequence text) const {
  KvCache source = make_cache();
  text.outputs = text.size();
  run(spec_->reader(), context, {&text, 1}, [&](const Outputs& outputs) {
    store_cross_kv(context, {&text, 1}, outputs.vectors, {&source, 1});
  });
  return source;
}

Tensor Transformer::run_whole(Context& context, Batch sources, Batch batch) const {
  const auto whole = [&](Batch sequences) {
    std::vector<Sequence> all(sequences.begin(), sequences.end());
    for (Sequence& sequence : all) {
      check(sequence.ids);
      sequence.outputs = sequence.size();
    }
    return all;
  };
  context.heartbeat = heartbeat_ ? &heartbeat_ : nullptr;
  context.cross_kv.clear();
  std::vector<Sequence> sequences = whole(batch);
  std::vector<KvCache> cross_kv;
  if (spec_->encoder) {
    std::generate_n(std::back_inserter(cross_kv), sources.size(), [&] { return make_cache(); });
    store_cross_kv(context, sources, step(*spec_->encoder, context, whole(sources)), cross_kv);
    for (size_t i = 0; i < sequences.size(); ++i) sequences[i].source = &cross_kv[i];
  }
  const bool by_layers = context.recomputes && context.tape != nullptr && !spec_->encoder;
  return by_layers ? step_by_layers(context, sequences) : step(spec_->stack, context, sequences);
}

double Transformer::taped_bytes(double tokens, bool every_expert) const {
  const auto of = [&](const StackSpec& stack) {
    return (stack.depth() + 2) * bytes_per_row(*spec_, stack, every_expert);
  };
  return tokens * (of(spec_->stack) + (spec_->encoder ? of(*spec_->encoder) : 0));
}

}  // namespace clearhead
