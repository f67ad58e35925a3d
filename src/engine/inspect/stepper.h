#pragma once

#include <optional>
#include <span>
#include <vector>

#include "loaded/prepared_input.h"

namespace clearhead {

/// Whether the model predicts a next token, and a new token leaves those before it unchanged.
inline bool can_step(const Spec& spec) {
  return spec.head.kind == HeadKind::next_token && spec.stack.causal;
}

/// A text with tokens added after it, one choice at a time. It keeps every head's pattern and the
/// KV cache, so adding or removing a token runs the model on one position only.
class Stepper {
 public:
  /// Runs the encoder, if there is one.
  Stepper(const LoadedModel& engine, const PreparedInput& input, Edits edits, int limit);

  /// Makes these the tokens after the prompt. If the model's heartbeat throws, a later call goes
  /// on from what was done.
  void set_generated(const LoadedModel& engine, std::span<const int> generated);

  /// The prompt, then the generated tokens. An encoder-decoder's are its decoder's.
  [[nodiscard]] const std::vector<int>& ids() const { return ids_; }
  [[nodiscard]] const std::vector<int>& source_ids() const { return source_ids_; }
  [[nodiscard]] int prompt_size() const { return static_cast<int>(prompt_.size()); }
  /// The most that `ids` may hold.
  [[nodiscard]] int limit() const { return limit_; }
  /// For the token after the last of `ids`.
  [[nodiscard]] const std::vector<float>& logits() const { return next_.logits; }
  /// One head's [query, key] weights, with NaN where the causal mask is.
  [[nodiscard]] std::vector<float> pattern(AttentionKind kind, int layer, int head) const;

 private:
  /// Where a query's weights lie among those of the tokens that were run with it.
  struct Row {
    std::vector<Array> self;   ///< For each layer, [head, query, key].
    std::vector<Array> cross;  ///< The same, if there is an encoder.
    size_t query;
  };

  [[nodiscard]] Probes make_probes(const LoadedModel& model) const;
  /// Runs the tokens of `ids` that the cache lacks.
  void run_rest(const LoadedModel& engine, const std::vector<int>& ids);

  Edits edits_;
  int limit_;
  std::vector<int> prompt_;
  std::vector<int> source_ids_;
  std::optional<KvCache> cross_kv_;

  KvCache cache_;
  std::vector<int> ids_;   // Those in the cache,
  std::vector<Row> rows_;  // and the attention of each.
  Distribution next_;      // Empty while a run is unfinished.
};

}  // namespace clearhead
