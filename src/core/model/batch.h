#pragma once

#include <algorithm>
#include <exception>
#include <functional>
#include <span>
#include <vector>

#include "autograd/operations.h"
#include "base/memory.h"
#include "base/random.h"
#include "model/hooks.h"
#include "model/kv_cache.h"
#include "model/routing.h"

namespace clearhead {

/// Where a variant parts from an earlier run. All that lies below that layer or, under a causal
/// mask, before that position is the same in both, and is not computed again.
struct Fork {
  int layer = 0;
  int position = 0;  ///< Of the variant's first token.
  Tensor stream;     ///< The earlier run's residual stream there, from that token on.
  const KvCache* prefix = nullptr;  ///< Its keys and values; needed unless `position` is 0.
  Tensor z;  ///< If set, that layer's attention is the same too, and this is its hook_z.
};

/// The tokens that one sequence brings to a step.
struct Sequence {
  std::span<const int> ids;
  int outputs = 0;           ///< How many of the last tokens' final vectors are wanted.
  KvCache* cache = nullptr;  ///< Holds the tokens before these, and takes these in.
  std::span<Probe* const> probes;
  std::span<const int> types;       ///< For each token, which text of a pair. Empty is all 0.
  const KvCache* source = nullptr;  ///< What a decoder's cross-attention reads.
  /// In place of a cache. If one sequence of a batch has a fork, all must, in order of their
  /// layers; and all or none have a `z`. On a tape they have one layer, and no `z`.
  const Fork* fork = nullptr;
  RandomKey noise{0};  ///< Chooses what dropout drops.
  /// If set, what one of its probes throws is put here, and the other sequences go on.
  std::exception_ptr* failure = nullptr;
  int later = 0;  ///< How many more of its tokens wait for later steps.

  /// Runs work for its probes, unless one has failed.
  void guard(FunctionRef<void()> work) const {
    if (failure == nullptr) return work();
    try {
      if (!*failure) work();
    } catch (...) {
      *failure = std::current_exception();
    }
  }

  [[nodiscard]] int size() const { return static_cast<int>(ids.size()); }
  /// `count` of its tokens, with those of its outputs that lie among them.
  [[nodiscard]] Sequence part(int first, int count) const {
    Sequence piece = *this;
    piece.ids = ids.subspan(first, count);
    piece.later += size() - first - count;
    piece.outputs = std::clamp(outputs - (size() - first - count), 0, count);
    return piece;
  }
};

/// A batch is ragged: its sequences lie end to end, and no padding is ever computed.
using Batch = std::span<const Sequence>;

/// One caller's working memory. It is reused from step to step, so a decode step allocates nothing.
struct Context {
  explicit Context(const Backend& backend)
      : arena([&backend](size_t bytes) { return backend.allocate_scratch(bytes); }) {}

  Arena arena;
  std::vector<int> ids;
  std::vector<int> positions;
  std::vector<int> types;
  std::vector<int> buckets;
  std::vector<float> host_cos_sin;
  std::vector<float> frequencies;
  std::vector<std::pair<const RotarySpec*, Tensor>> cos_sin;
  std::vector<AttentionSpan> spans;
  std::vector<AttentionSpan> source_spans;
  std::vector<Sequence> step;
  Routing routing;
  const std::function<void()>* heartbeat = nullptr;
  /// If set, nothing is fused, and each hook point that the run passes is noted here.
  std::vector<HookPoint>* passed_points = nullptr;

  Tape* tape = nullptr;  ///< If set, operations are recorded, and every result is kept.
  float dropout = 0;     ///< Only with a tape.
  /// Gradient checkpointing: the tape keeps only each layer's input, and runs the layer again for
  /// its backward. The bits are the same. Not for encoder-decoders.
  bool recomputes = false;
  /// With a tape, each decoder layer's keys and values of the batch's sources.
  std::vector<std::pair<Tensor, Tensor>> cross_kv;
};

}  // namespace clearhead
