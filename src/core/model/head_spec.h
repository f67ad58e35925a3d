#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ops/ops.h"

namespace clearhead {

enum class HeadKind {
  none,
  next_token,
  masked_token,
  labels,        ///< For the whole text.
  token_labels,  ///< For each token.
  span,          ///< Each token's logits for being an answer's start, and its end.
};
/// Which final vectors stand for the whole text, in a HeadKind::labels.
enum class LabelPooling {
  first,
  mean,
  last,      ///< The last that is not padding: under a causal mask, only it has seen all the text.
  last_eos,  ///< The decoder's, at the position of the source's last EOS token.
};
/// What turns a classifier's logits into scores.
enum class LabelScores { softmax, sigmoid, raw };

/// What the final vectors become.
struct HeadSpec {
  HeadKind kind = HeadKind::none;
  bool hidden_layer = false;
  Activation activation = Activation::none;  ///< Of the hidden layer.
  bool norm = false;                         ///< After the hidden layer.
  float scale = 1;
  float cap = 0;  ///< If set, a logit l becomes cap · tanh(l / cap).
  std::vector<std::string> labels;
  LabelScores label_scores = LabelScores::softmax;
  LabelPooling pooling = LabelPooling::first;
  int pooling_token = -1;  ///< The padding or EOS token that the pooling looks for.

  /// The first position that the pooling reads. Unset if the text lacks the EOS that it needs.
  [[nodiscard]] std::optional<int> pooled_from(std::span<const int> ids) const;
};

}  // namespace clearhead
