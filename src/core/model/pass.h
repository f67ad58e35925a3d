#pragma once

#include <span>

#include "autograd/operations.h"
#include "model/batch.h"
#include "model/hooks.h"
#include "model/spec.h"
#include "model/weights.h"
#include "ops/backend.h"

namespace clearhead {

/// One trip of a batch through a stack. It finds memory for each result, sends each operation to
/// the backend, and serves the probes. An operation is fused unless a probe wants a value inside
/// it; it then runs in parts, which gives the same bits.
class Pass {
 public:
  Pass(const Backend& backend, const Spec& spec, const StackSpec& stack,
       const StackWeights& weights, Context& context, Batch batch);

  [[nodiscard]] const Spec& spec() const { return spec_; }
  [[nodiscard]] const StackSpec& stack() const { return stack_; }
  [[nodiscard]] std::span<const int> ids() const { return context_.ids; }
  [[nodiscard]] std::span<const int> positions() const { return context_.positions; }
  [[nodiscard]] std::span<const int> types() const { return context_.types; }

  [[nodiscard]] bool forked() const { return all_[0].fork != nullptr; }
  [[nodiscard]] int first_layer() const { return forked() ? all_[0].fork->layer : 0; }

  Tensor lookup(const Matrix& table, std::span<const int> ids, float scale = 1) {
    return operations_.lookup(table, ids, scale);
  }
  Tensor add(Tensor a, Tensor b) { return operations_.add(a, b); }
  Tensor norm(Tensor x, const NormWeights& weights, Module module);
  Tensor norm_heads(Tensor x, const NormWeights& weights);
  /// Turns each head, in place, by its token's position.
  Tensor rotate(Tensor x);
  Tensor linear(Tensor x, const LinearWeights& weights, Epilogue then = {}) {
    return operations_.linear(x, weights, then);
  }
  /// The same, with a hook point between the bias and the rest of the epilogue.
  Tensor linear(Tensor x, const LinearWeights& weights, Epilogue then, Module module, Site site);
  /// stream + found · weights, with the product shown at `site`. For an `attention` module each
  /// head's share of it can be shown too.
  Tensor write_back(Tensor stream, Tensor found, const LinearWeights& weights, Module attention,
                    Site site);
  /// While training, zeroes some of `x` at random, in place. The site sets the choice apart.
  Tensor dropout(Tensor x, Site site);
  /// Stores a source's keys and values for this layer's cross-attention.
  void offer(Tensor k, Tensor v);
  /// Stores `k` and `v`, then attends to all that is stored.
  Tensor attention(Tensor q, Tensor k, Tensor v);
  /// Attends to each sequence's source.
  Tensor cross_attention(Tensor q);

  /// Shows `x` to the probes at that point of the current layer, and returns it.
  Tensor tap(Module module, Site site, Tensor x);
  Tensor tap(Site site, Tensor x) { return tap(Module::none, site, x); }

  /// Carries the residual stream into a layer, where forks may join it, and frees everything else.
  Tensor enter_layer(int layer, Tensor x);
  /// Says which rows of the block's input go on after attention. Forks may have joined there. And
  /// in the last layer no token needs another any more, so unless a probe is watching, the rows
  /// whose outputs are not wanted stop there.
  void settle_rows(Tensor& x, Tensor& z);
  Tensor wanted_rows(Tensor x);

 private:
  /// The fork that joins next, if it does so in this layer.
  [[nodiscard]] const Fork* next_fork() const;
  void admit(const Sequence& sequence);
  void prepare_positions(const StackWeights& weights);
  [[nodiscard]] HookPoint here(Module module, Site site) const {
    return {layer_, module, site, stack_.side};
  }
  [[nodiscard]] bool watched(Module module, Site site) const;
  Tensor fresh(int rows, int cols) { return context_.arena.tensor(rows, cols); }
  [[nodiscard]] std::span<AttentionSpan> spans() const {
    return std::span(context_.spans).first(batch_.size());
  }
  /// Puts this layer's keys and values beside the cached ones.
  void store(Tensor k, Tensor v);
  void attend_in_turn(AttentionOp op, Tensor k, Tensor v, Tensor z);
  /// Runs `op`, whose spans are those of the sequences from `first` on, and serves its probes.
  void attend(Module module, const AttentionOp& op, size_t first, Tensor z);
  void show_results(Module module, size_t sequence, Tensor z, const LinearWeights& weights,
                    Tensor out);

  // pass_backward.cpp: what the tape needs of the steps that serve probes.
  void record_tap(HookPoint point, Tensor x);
  void record_attention(Module module, const AttentionOp& op, Tensor k, Tensor v, Tensor z);
  void record_results(HookPoint point, size_t sequence, Tensor z, const Matrix& weights,
                      Tensor out);

  const Backend& backend_;
  Operations operations_;
  const Spec& spec_;
  const StackSpec& stack_;
  Context& context_;
  Batch all_;
  Batch batch_;  // Those of `all_` that have joined.
  int layer_ = HookPoint::kNoLayer;
  bool has_probes_ = false;
  int wanted_ = 0;
  Tensor stream_;
  std::byte* fork_store_ = nullptr;
  Tensor turns_;
  Tensor distance_bias_;
  Arena::Mark scratch_;
};

}  // namespace clearhead
