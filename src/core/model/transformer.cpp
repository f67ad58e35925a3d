#include "model/transformer.h"

#include <algorithm>
#include <iterator>

#include "base/error.h"
#include "base/system.h"
#include "model/block.h"

namespace clearhead {
namespace {

/// A generous guess at what one token's activations take inside a block.
double bytes_per_row(const Spec& spec, const StackSpec& stack) {
  return sizeof(float) *
         (8.0 * spec.width + 6.0 * stack.shape.heads * stack.shape.dim + 2.0 * stack.mlp_width);
}

}  // namespace

void Transformer::check_ids(std::span<const int> ids) const {
  if (ids.empty()) fail(ErrorKind::invalid_argument, "the prompt is empty");
  for (const int id : ids) {
    if (id >= 0 && id < spec_.vocab) continue;
    fail(ErrorKind::invalid_argument, "token id {} is outside the vocabulary, which is 0 to {}", id,
         spec_.vocab - 1);
  }
}

void Transformer::check(std::span<const int> ids, int past) const {
  check_ids(ids);
  if (past + ids.size() > static_cast<size_t>(spec_.context)) {
    fail(ErrorKind::too_large,
         "the prompt has {} tokens, but the model's context is {}; shorten it, or use --truncate",
         past + ids.size(), spec_.context);
  }
}

Tensor Transformer::step(const StackSpec& stack, Context& context, Batch batch) const {
  Pass pass(*backend_, spec_, stack, weights_.of(stack), context, batch);
  const Tensor vectors = run_stack(pass, weights_.of(stack));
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
      sequence.cache->reserve(past + sequence.size());
    } else if (sequence.size() > kStepRows) {
      require_memory(bytes_per_row(spec_, stack) * sequence.size(), "this text",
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

void Transformer::offer(Context& context, Batch sources, Tensor vectors,
                        std::span<KvCache> into) const {
  std::vector<Sequence> offers;
  for (size_t i = 0; i < sources.size(); ++i) {
    into[i].reserve(sources[i].size());
    offers.push_back({.ids = sources[i].ids, .cache = &into[i], .probes = sources[i].probes});
  }
  Pass pass(*backend_, spec_, spec_.stack, weights_.stack, context, offers);
  offer_source(pass, vectors, weights_.stack);
  for (size_t i = 0; i < sources.size(); ++i) into[i].set_length(sources[i].size());
}

KvCache Transformer::read_source(Context& context, Sequence text) const {
  KvCache source = make_cache();
  text.outputs = text.size();
  run(spec_.reader(), context, {&text, 1}, [&](const Outputs& outputs) {
    offer(context, {&text, 1}, outputs.vectors, {&source, 1});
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
  context.offered.clear();
  std::vector<Sequence> sequences = whole(batch);
  std::vector<KvCache> offered;
  if (spec_.encoder) {
    std::generate_n(std::back_inserter(offered), sources.size(), [&] { return make_cache(); });
    offer(context, sources, step(*spec_.encoder, context, whole(sources)), offered);
    for (size_t i = 0; i < sequences.size(); ++i) sequences[i].source = &offered[i];
  }
  return step(spec_.stack, context, sequences);
}

double Transformer::taped_bytes(double tokens) const {
  const auto of = [&](const StackSpec& stack) {
    return (stack.depth() + 2) * bytes_per_row(spec_, stack);
  };
  return tokens * (of(spec_.stack) + (spec_.encoder ? of(*spec_.encoder) : 0));
}

Tensor Transformer::head_input(Context& context, Tensor vectors) const {
  const HeadWeights& head = weights_.head;
  if (!head.hidden.matrix) return vectors;
  const Operations operations(*backend_, context.arena, context.tape);
  const Tensor hidden =
      operations.linear(vectors, head.hidden, {.activation = spec_.head.activation});
  if (head.norm.gain == nullptr) return hidden;
  return operations.norm(hidden, {spec_.norm, spec_.norm_epsilon, head.norm.gain, head.norm.bias});
}

Tensor Transformer::score_outputs(Context& context, Tensor head_inputs) const {
  if (heartbeat_) heartbeat_();
  const LinearWeights& output = weights_.head.output;
  const Tensor out = context.arena.tensor(head_inputs.rows, output.matrix.outputs);
  backend_->linear(head_inputs, output.matrix, {.bias = output.bias, .scale = spec_.head.scale},
                   out);
  return out;
}

void Transformer::score_outputs_backward(Context& context, Tensor head_inputs,
                                         Tensor d_logits) const {
  // No family has both a scale and a bias here.
  if (spec_.head.scale != 1) backend_->elementwise(d_logits, {.scale = spec_.head.scale}, d_logits);
  Operations(*backend_, context.arena, context.tape)
      .linear_backward(head_inputs, weights_.head.output, d_logits);
}

}  // namespace clearhead
