#pragma once

#include <memory>
#include <span>

#include "base/function_ref.h"
#include "model/batch.h"
#include "model/spec.h"
#include "model/weights.h"
#include "ops/backend.h"

namespace clearhead {

/// A Spec and its weights. It is immutable, so threads may share it, each with a Context of its
/// own. Copies share the weights.
class Transformer {
 public:
  /// More rows than this no longer speed up a product, and only cost memory.
  static constexpr int kStepRows = 512;
  /// A whole text's logits can outweigh the model, so they are made so many rows at a time.
  static constexpr int kLogitRows = 132;

  /// `storage` holds what `weights` points to.
  Transformer(Spec spec, Weights weights, Arena storage, std::shared_ptr<const Backend> backend);

  /// A copy that also calls `heartbeat` between layers. That may throw, to cancel the run.
  [[nodiscard]] Transformer with_heartbeat(std::function<void()> heartbeat) const;
  /// A copy that is run differently. The Spec must call for no weights that this one lacks.
  [[nodiscard]] Transformer with_spec(Spec spec) const;
  /// A copy with some other weights, which lie in `storage`. It shares the rest.
  [[nodiscard]] Transformer with_weights(Spec spec, Weights weights, Arena storage) const;

  [[nodiscard]] const Spec& spec() const { return *spec_; }
  [[nodiscard]] const Weights& weights() const { return stored_->weights; }
  [[nodiscard]] const Backend& backend() const { return *stored_->backend; }
  [[nodiscard]] KvCache make_cache(Retain retain = Retain::all) const;

  /// Some of one sequence's wanted final vectors. They are gone when the receiver returns.
  struct Outputs {
    size_t sequence;
    int first;  ///< Counted among that sequence's outputs.
    Tensor vectors;
  };

  using Receiver = FunctionRef<void(const Outputs&)>;

  /// Runs any number of sequences, in steps small enough to stay in the processor's caches.
  void run(Context& context, Batch batch, Receiver receive) const {
    run(spec_->stack, context, batch, receive);
  }
  /// The same through either stack.
  void run(const StackSpec& stack, Context& context, Batch batch, Receiver receive) const;
  /// Runs an encoder-decoder's encoder. The result is a decoder's Sequence::source.
  [[nodiscard]] KvCache read_source(Context& context, Sequence text) const;

  /// Runs whole sequences in one step, and returns every token's final vector. An encoder-decoder
  /// takes a source for each. If the context has a tape, all of it is recorded there.
  [[nodiscard]] Tensor run_whole(Context& context, Batch sources, Batch batch) const;
  /// A generous guess at what that takes on a tape, with so many tokens in each stack.
  [[nodiscard]] double taped_bytes(double tokens, bool every_expert = false) const;

  /// Turns vectors of the last stack's residual stream into final vectors.
  [[nodiscard]] Tensor apply_final_norm(Context& context, Tensor stream) const;
  /// The one vector that the head reads, of the final vectors from HeadSpec::pooled_from on: their
  /// mean, or else the first.
  [[nodiscard]] Tensor pool(Context& context, Tensor vectors) const;
  /// What the head's last matrix reads: the vectors themselves, unless it has a hidden layer.
  [[nodiscard]] Tensor head_input(Context& context, Tensor vectors) const;
  /// Each vector's score for every token of the vocabulary, or every label, in the context's arena.
  [[nodiscard]] Tensor logits(Context& context, Tensor vectors) const;
  /// The same for any number of vectors: calls use(first row, logits) for some rows at a time.
  /// Logits are too large for a tape, so if there is one, `use` must turn them into their gradient.
  void for_each_logits(Context& context, Tensor vectors, FunctionRef<void(int, Tensor)> use,
                       int rows_at_once = kLogitRows) const;

  /// Throws unless there are ids, and all are in the vocabulary.
  void check_ids(std::span<const int> ids) const;
  /// The same, and they must fit the context after `past` others.
  void check(std::span<const int> ids, int past = 0) const;

 private:
  struct Stored {
    std::shared_ptr<const Backend> backend;
    Arena storage;
    Weights weights;
    std::shared_ptr<const Stored> shared = {};
  };

  [[nodiscard]] Operations operations(Context& context) const {
    return {backend(), context.arena, context.tape};
  }
  Tensor step(const StackSpec& stack, Context& context, Batch batch) const;
  /// The same for Context::recomputes.
  Tensor step_by_layers(Context& context, const std::vector<Sequence>& batch) const;
  void store_cross_kv(Context& context, Batch sources, Tensor vectors,
                      std::span<KvCache> into) const;
  /// The head's last matrix: logits before any cap.
  [[nodiscard]] Tensor score_outputs(Context& context, Tensor head_inputs) const;
  void cap_logits(Tensor uncapped, Tensor out) const;

  std::shared_ptr<const Spec> spec_;
  std::shared_ptr<const Stored> stored_;
  std::function<void()> heartbeat_;
};

}  // namespace clearhead
