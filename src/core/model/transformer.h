#pragma once

#include <memory>
#include <span>

#include "base/function_ref.h"
#include "model/batch.h"
#include "model/spec.h"
#include "model/weights.h"
#include "ops/backend.h"

namespace clearhead {

/// A loaded model. It is immutable, so threads may share it, each with a Context of its own.
class Transformer {
 public:
  /// More rows than this no longer speed up a product, and only cost memory.
  static constexpr int kStepRows = 512;

  /// `storage` holds what `weights` points to. `heartbeat` is called between layers, and may throw.
  Transformer(Spec spec, Weights weights, Arena storage, std::shared_ptr<const Backend> backend,
              std::function<void()> heartbeat = {})
      : spec_(std::move(spec)),
        backend_(std::move(backend)),
        storage_(std::move(storage)),
        weights_(std::move(weights)),
        heartbeat_(std::move(heartbeat)) {}

  [[nodiscard]] const Spec& spec() const { return spec_; }
  [[nodiscard]] const Weights& weights() const { return weights_; }
  [[nodiscard]] const Backend& backend() const { return *backend_; }
  [[nodiscard]] KvCache make_cache() const {
    return {*backend_, spec_.stack.shape, spec_.stack.depth()};
  }

  /// Some of one sequence's wanted final vectors. They are gone when the receiver returns.
  struct Outputs {
    size_t sequence;
    int first;  ///< Counted among that sequence's outputs.
    Tensor vectors;
  };

  using Receiver = FunctionRef<void(const Outputs&)>;

  /// Runs any number of sequences, in steps small enough to stay in the processor's caches.
  void run(Context& context, Batch batch, Receiver receive) const {
    run(spec_.stack, context, batch, receive);
  }
  /// The same through either stack.
  void run(const StackSpec& stack, Context& context, Batch batch, Receiver receive) const;
  /// Runs an encoder-decoder's encoder. The result is a decoder's Sequence::source.
  [[nodiscard]] KvCache read_source(Context& context, Sequence text) const;

  /// Runs whole sequences in one step, and returns every token's final vector. An encoder-decoder
  /// takes a source for each. If the context has a tape, all of it is recorded there.
  [[nodiscard]] Tensor run_whole(Context& context, Batch sources, Batch batch) const;
  /// A generous guess at what that takes on a tape, with so many tokens in each stack.
  [[nodiscard]] double taped_bytes(double tokens) const;

  /// What the head's last matrix reads: the vectors themselves, unless it has a hidden layer.
  [[nodiscard]] Tensor head_input(Context& context, Tensor vectors) const;
  /// Each vector's score for every token of the vocabulary, or every label, in the context's arena.
  [[nodiscard]] Tensor logits(Context& context, Tensor vectors) const {
    return score_outputs(context, head_input(context, vectors));
  }
  /// The last matrix alone. Logits are large, so they are never on a tape: whoever knows their
  /// gradient hands it over, some rows at a time, before the tape is run backwards.
  [[nodiscard]] Tensor score_outputs(Context& context, Tensor head_inputs) const;
  void score_outputs_backward(Context& context, Tensor head_inputs, Tensor d_logits) const;

  /// Throws unless there are ids, and all are in the vocabulary.
  void check_ids(std::span<const int> ids) const;
  /// The same, and they must fit the context after `past` others.
  void check(std::span<const int> ids, int past = 0) const;

 private:
  Tensor step(const StackSpec& stack, Context& context, Batch batch) const;
  void offer(Context& context, Batch sources, Tensor vectors, std::span<KvCache> into) const;

  Spec spec_;
  std::shared_ptr<const Backend> backend_;
  Arena storage_;
  Weights weights_;
  std::function<void()> heartbeat_;
};

}  // namespace clearhead
