#pragma once

#include <string>
#include <vector>

#include "ops/ops.h"

namespace clearhead {

enum class HeadKind { none, next_token, masked_token, labels };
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
};

}  // namespace clearhead
