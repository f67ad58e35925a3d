// From a question answerer's logits to spans of tokens.
#pragma once

#include <span>
#include <vector>

#include "loaded/loaded_model.h"

namespace clearhead {

/// The columns of a question answerer's logits, which are [position, 2].
inline constexpr int kSpanStart = 0;
inline constexpr int kSpanEnd = 1;

struct TokenSpan {
  int first = 0;
  int last = 0;
  double logprob = 0;  ///< Of its start and its end together.
};

/// The positions of a prompt at which an answer may start or end.
struct AnswerRange {
  /// The context of a pair, or all of a list of ids. Throws for one text.
  static AnswerRange of(const LoadedModel& model, const Prompt& prompt);

  int first = 0;
  int count = 0;
  bool has_cls = false;  ///< Position 0 shares the softmax, and stands for "no answer".

  [[nodiscard]] bool contains(int position) const {
    return (position >= first && position < first + count) || (position == 0 && has_cls);
  }
  /// The log-softmax of one column over the range. It is −∞ at all other positions.
  [[nodiscard]] std::vector<double> logprobs(std::span<const float> logits, int column) const;
  /// Every span of the context that has up to so many tokens, best first.
  [[nodiscard]] std::vector<TokenSpan> rank(std::span<const float> logits,
                                            int max_tokens = AnswerOptions().max_tokens) const;
};

}  // namespace clearhead
