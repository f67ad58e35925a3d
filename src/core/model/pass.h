#pragma once

#include <span>

#include "model/attention_step.h"
#include "model/experts.h"
#include "model/position_tables.h"

namespace clearhead {

/// The operations that block.cpp is written in, for one trip of a batch through a stack. Each is
/// fused unless a probe wants a value inside it; it then runs in parts, which gives the same bits.
class Pass {
 public:
  Pass(const Backend& backend, const Spec& spec, const StackSpec& stack,
       const StackWeights& weights, Context& context, Batch batch);

  [[nodiscard]] const Spec& spec() const { return spec_; }
  [[nodiscard]] const StackSpec& stack() const { return stack_; }
  [[nodiscard]] const BatchRows& rows() const { return rows_; }
  /// All of them, unless nothing is wanted of the later ones.
  [[nodiscard]] int layers_needed() const { return layers_needed_; }

  /// Shows `x` to the probes at that point of the current layer, and returns it.
  Tensor tap(Module module, Site site, Tensor x) {
    taps_.show(module, site, x);
    return x;
  }
  Tensor tap(Site site, Tensor x) { return tap(Module::none, site, x); }
  /// The same for one reader's own copy of `x`.
  Tensor tap_copy(Site site, Tensor x);
  /// Shows each head's own copies of the block's input. If one is edited, that head's part of `qkv`
  /// is worked out again.
  void tap_head_inputs(Tensor qkv, const SublayerWeights& weights);

  Tensor lookup(const Matrix& table, std::span<const int> ids, float scale = 1) {
    return operations_.lookup(table, ids, scale);
  }
  Tensor add(Tensor a, Tensor b) { return operations_.add(a, b); }
  Tensor norm(Tensor x, const NormWeights& weights, Module module);
  Tensor norm_heads(Tensor x, const NormWeights& weights, QkNorm kind);
  /// Applies RoPE to each head, in place.
  Tensor rotate(Tensor x, const RotarySpec& rotary);
  /// While training, zeroes some of `x` at random, in place. The site sets the choice apart.
  Tensor dropout(Tensor x, Site site);

  Tensor linear(Tensor x, const LinearWeights& weights) { return operations_.linear(x, weights); }
  /// The same, then a hook point, then the epilogue.
  Tensor linear(Tensor x, const LinearWeights& weights, Module module, Site site,
                const Epilogue& then);
  /// A mixer's output projection. For attention, each head's share of it is a hook point.
  Tensor project(Tensor mixed, const LinearWeights& weights, Module mixer);
  /// stream + output, with `output` scaled and then shown at `site`. The stream may be unset.
  Tensor add_to_stream(Tensor stream, Tensor output, Site site);
  /// Those two in one product.
  Tensor project_and_add(Tensor stream, Tensor mixed, const LinearWeights& weights,
                         const SublayerHooks& hooks);

  Experts experts(const MlpSpec& spec, std::span<const ExpertWeights> weights) {
    return {operations_, taps_, context_.routing, spec, weights};
  }

  /// Stores `k` and `v`, then attends to all that is stored.
  Tensor attention(Tensor q, Tensor k, Tensor v, const AttentionSpec& spec);
  /// Attends to each sequence's source.
  Tensor cross_attention(Tensor q, const AttentionSpec& spec);
  /// Stores a source's keys and values for this layer's cross-attention.
  void store_cross_kv(Tensor k, Tensor v);

  /// Carries the residual stream into a layer, where forks may join it, and frees everything else.
  Tensor enter_layer(int layer, Tensor x);
  /// Says which rows go on after self-attention. Forks may have joined there. And in the last layer
  /// no token needs another any more, so unless a probe is watching, the rows whose outputs are not
  /// wanted stop there.
  void select_rows(Tensor& x, Tensor& z);
  Tensor wanted_rows(Tensor x) { return rows_.wanted(operations_.backend(), x); }

 private:
  [[nodiscard]] bool shows_heads(Module mixer) const {
    return mixer != Module::mlp && taps_.watched(mixer, Site::result);
  }

  const Spec& spec_;
  const StackSpec& stack_;
  Context& context_;
  Operations operations_;
  BatchRows rows_;
  Taps taps_;
  AttentionStep attention_;
  PositionTables positions_;
  Tensor stream_;
  Arena::Mark scratch_;  // What lies above it lasts for one layer.
  int layers_needed_;
  int layer_ = HookPoint::kNoLayer;
};

}  // namespace clearhead
