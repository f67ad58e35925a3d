#pragma once

#include <span>

#include "model/hooks.h"
#include "ops/backend.h"

namespace clearhead {

/// The fused kernel keeps no scores or pattern, so wanted ones are worked out again from Q and K,
/// for just the heads and rows that some probe wants. An edited head's values are mixed anew.
struct OpenAttention {
  Operations operations;
  const AttentionOp& op;
  HookPoint pattern;
  std::span<Probe* const> probes;  ///< One sequence's.
  Tensor z;                        ///< What the fused kernel gave.

  void serve(const AttentionSpan& span) const;

 private:
  [[nodiscard]] bool concerns(const Probe& probe) const;
  void serve_heads(AttentionSpan span, int first, int count) const;
  void open(const AttentionSpan& span, int first, int count) const;
  void show(Site site, const Slice& slice) const;
};

}  // namespace clearhead
