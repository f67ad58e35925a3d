#pragma once

#include <optional>
#include <string>
#include <vector>

#include "clearhead/hooks.hpp"
#include "clearhead/options.hpp"

namespace clearhead {

struct ClassifyOptions {
  std::vector<std::string> pairs = {};    ///< A second text: one for all inputs, or one for each.
  std::optional<std::string> query = {};  ///< A first text for all inputs, as rerankers take it.
  bool truncate = false;                  ///< Shorten the longer text until the pair fits.
  ProgressCallback on_progress = {};      ///< In texts.
  Edits edits = {};
  /// Zero-shot: labels of your own, for a model that was trained on entailment (NLI).
  std::vector<std::string> labels = {};
  /// Each text is paired with this, with a label for the {}. Unset, "This example is {}.".
  std::optional<std::string> hypothesis_template = {};
  bool multi_label = false;  ///< Score each of `labels` alone, so that several may be true.
};

struct Label {
  std::string label;
  float score = 0;  ///< A probability, unless the checkpoint asks for its raw logit.
  float logit = 0;  ///< For a zero-shot label, that of entailment.
};

struct Classifications {
  std::vector<std::vector<Label>> results;  ///< For each input, every label, best first.
  int cut = 0;                              ///< How many inputs were longer than `limit`.
  int limit = 0;
};

}  // namespace clearhead
