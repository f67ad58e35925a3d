#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "clearhead/generation.hpp"
#include "generate/settings.h"
#include "generate/text_stream.h"
#include "loaded/drafting.h"
#include "model/transformer.h"
#include "text/pipeline.h"

namespace clearhead {

struct GenerationJob {
  std::span<const int> prompt;  ///< For an encoder-decoder, the decoder's start.
  GenerationSettings settings;
  const TextPipeline* tokenizer = nullptr;  ///< Without one there are ids, but no text.
  std::function<bool(std::string_view)> on_text;
  bool opens_text = false;  ///< The new text stands alone, and does not go on from the prompt's.
  const KvCache* source = nullptr;
  std::span<Probe* const> probes;
  const Drafting* drafting = nullptr;
  std::span<const int> source_ids = {};  ///< Those of `source`, for drafts that quote it.
};

/// A prompt and the tokens chosen after it so far. A beam search copies it at each fork.
class Continuation {
 public:
  Continuation(const Spec& spec, const GenerationJob& job);

  /// The most new tokens: those that were asked for, as far as the context has room.
  [[nodiscard]] int limit() const { return limit_; }
  /// The most tokens that its cache will hold.
  [[nodiscard]] int positions() const;

  /// How many guessed tokens the model may read after the text, with no change to any result.
  [[nodiscard]] int room_for_drafts() const;

  [[nodiscard]] int vocab() const { return spec_->vocab; }
  [[nodiscard]] const std::vector<int>& history() const { return history_; }
  [[nodiscard]] int generated() const { return static_cast<int>(result_.ids.size()); }
  [[nodiscard]] bool finished() const {
    return generated() >= limit_ || result_.finish_reason == FinishReason::stop;
  }
  [[nodiscard]] const Generation& result() const { return result_; }

  /// What the model must read, beyond what `cache` holds, to predict the next token. A cache that
  /// no longer serves is emptied.
  [[nodiscard]] Sequence unread(KvCache& cache) const;
  /// How many tokens that is.
  [[nodiscard]] int pending(const KvCache& cache) const;
  /// Returns the text that has become certain. With `is_last`, nothing can follow this token.
  std::string append(int id, float logprob, bool is_last = false);
  void count_drafts(int drafted, int accepted) {
    result_.drafted += drafted;
    result_.accepted += accepted;
  }
  void cancel() { result_.finish_reason = FinishReason::stop; }

 private:
  /// How many tokens have slid out of the context, once there are that many in all.
  [[nodiscard]] int forgotten(int tokens) const;
  /// Whether the cache is of no use for the next token.
  [[nodiscard]] bool starts_afresh(const KvCache& cache) const;

  /// Passes a token's text on, and returns what has become certain.
  std::string write(int id, bool shown);

  const Spec* spec_;
  const GenerationJob* job_;
  int limit_;
  std::vector<int> history_;
  TextStream stream_;
  SpaceCleaner cleaner_;
  bool at_start_;  // Nothing has been shown yet.
  Generation result_;
};

}  // namespace clearhead
