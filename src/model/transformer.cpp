#include "model/transformer.h"

#include <algorithm>

#include "base/error.h"
#include "base/system.h"
#include "model/block.h"

namespace clearhead {
namespace {

// More rows than this no longer speed up a product, and only cost memory.
constexpr int kStepRows = 512;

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
  // A step takes sequences while they fit. One with a cache may be cut, and go on in the next.
  size_t next = 0;
  int taken = 0;
  while (next < batch.size()) {
    const size_t first = next;
    const int first_taken = taken;
    context.step.clear();
    for (int room = kStepRows; room > 0 && next < batch.size();) {
      Sequence part = batch[next];
      const int left = part.size() - taken;
      const int count = part.cache != nullptr ? std::min(left, room) : left;
      if (count > room && !context.step.empty()) break;
      part.ids = part.ids.subspan(taken, count);
      part.outputs = std::clamp(part.outputs - (left - count), 0, count);
      context.step.push_back(part);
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

KvCache Transformer::read_source(Context& context, Sequence text) const {
  const int length = text.size();
  KvCache source = make_cache();
  text.outputs = length;
  run(spec_.reader(), context, {&text, 1}, [&](const Outputs& outputs) {
    source.reserve(length);
    const Sequence offer{.ids = text.ids, .cache = &source, .probes = text.probes};
    Pass pass(*backend_, spec_, spec_.stack, weights_.stack, context, {&offer, 1});
    offer_source(pass, outputs.vectors, weights_.stack);
  });
  source.set_length(length);
  return source;
}

Tensor Transformer::head_input(Context& context, Tensor vectors) const {
  const HeadWeights& head = weights_.head;
  if (!head.hidden.matrix) return vectors;
  const Tensor hidden = context.arena.tensor(vectors.rows, spec_.width);
  backend_->linear(vectors, head.hidden.matrix, {head.hidden.bias, spec_.head.activation}, hidden);
  if (head.norm.gain != nullptr) {
    backend_->norm(hidden, {spec_.norm, spec_.norm_epsilon, head.norm.gain, head.norm.bias},
                   hidden);
  }
  return hidden;
}

Tensor Transformer::logits(Context& context, Tensor vectors) const {
  if (heartbeat_) heartbeat_();
  const LinearWeights& output = weights_.head.output;
  const Tensor out = context.arena.tensor(vectors.rows, output.matrix.outputs);
  backend_->linear(head_input(context, vectors), output.matrix,
                   {.bias = output.bias, .scale = spec_.head.scale}, out);
  return out;
}

}  // namespace clearhead
