// Labels of the user's own, by natural language inference (NLI): a text has a label as far as it
// entails a hypothesis such as "This example is sport."
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "clearhead/classification.hpp"

namespace clearhead {

struct HeadSpec;

/// Throws unless the labels and the template make distinct hypotheses. It needs no model.
std::vector<std::string> make_hypotheses(const ClassifyOptions& options);

class ZeroShot {
 public:
  /// The head must have a label for entailment.
  ZeroShot(const HeadSpec& head, const ClassifyOptions& options);

  [[nodiscard]] const std::vector<std::string>& hypotheses() const { return hypotheses_; }
  /// The labels, best first, from the model's logits for each hypothesis.
  [[nodiscard]] std::vector<Label> rank(const std::vector<std::vector<float>>& logits) const;

 private:
  std::vector<std::string> labels_;
  std::vector<std::string> hypotheses_;
  int entailment_;
  std::optional<int> contradiction_;  // Set if each label is scored alone.
};

}  // namespace clearhead
