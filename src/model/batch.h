#pragma once

#include <span>
#include <vector>

#include "base/memory.h"
#include "model/hooks.h"
#include "model/kv_cache.h"

namespace clearhead {

/// The tokens that one sequence brings to a step.
struct Sequence {
  std::span<const int> ids;
  int outputs = 0;           ///< How many of the last tokens' final vectors are wanted.
  KvCache* cache = nullptr;  ///< Holds the tokens before these, and takes these in.
  std::span<Probe* const> probes;
  std::span<const int> types;       ///< For each token, which text of a pair. Empty is all 0.
  const KvCache* source = nullptr;  ///< What a decoder's cross-attention reads.

  [[nodiscard]] int size() const { return static_cast<int>(ids.size()); }
};

/// A batch is ragged: its sequences lie end to end, and no padding is ever computed.
using Batch = std::span<const Sequence>;

/// One caller's working memory. It is reused from step to step, so a decode step allocates nothing.
struct Context {
  explicit Context(const Backend& backend) : arena(backend.make_arena()) {}

  Arena arena;
  std::vector<int> ids;
  std::vector<int> positions;
  std::vector<int> types;
  std::vector<int> buckets;
  std::vector<float> turns;
  std::vector<AttentionSpan> spans;
  std::vector<AttentionSpan> source_spans;
  std::vector<Sequence> step;
};

}  // namespace clearhead
