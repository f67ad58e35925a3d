#pragma once

#include "model/taps.h"

namespace clearhead {

/// Attention for a ragged batch: finds each sequence's keys and values, runs the fused kernel, and
/// serves the probes of its scores and patterns.
class AttentionStep {
 public:
  AttentionStep(const Operations& operations, Context& context, HeadShape shape, BatchRows& rows,
                Taps& taps);

  /// Puts a layer's new keys and values after the cached ones.
  void store(int layer, Tensor k, Tensor v);
  /// Stores `k` and `v`, and attends to all that is stored. `op` needs no spans.
  void self_attention(int layer, AttentionOp op, Tensor k, Tensor v, Tensor z);
  /// Attends to each sequence's source.
  void cross_attention(int layer, AttentionOp op, Tensor z);

 private:
  void attend_fork_by_fork(int layer, AttentionOp op, Tensor k, Tensor v, Tensor z);
  /// Runs `op`, whose spans are those of the sequences from `first` on.
  void attend(Module module, const AttentionOp& op, size_t first, Tensor z) const;
  void record(Module module, const AttentionOp& op, Tensor k, Tensor v, Tensor z) const;

  Operations operations_;
  Context& context_;
  HeadShape shape_;
  BatchRows& rows_;
  Taps& taps_;
  std::byte* fork_kv_ = nullptr;
};

}  // namespace clearhead
