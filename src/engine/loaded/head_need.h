// Which output head each task needs, and what is said of a model that lacks it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/spec.h"

namespace clearhead {

struct HeadNeed {
  std::vector<HeadKind> kinds;
  std::string_view task;        ///< Follows "it cannot".
  std::string_view suggestion;  ///< A model that can.
  bool entailment = false;      ///< One of its labels must be entailment.

  static HeadNeed to_generate();
  static HeadNeed to_chat();
  static HeadNeed to_predict();
  static HeadNeed to_score();
  static HeadNeed to_classify();
  static HeadNeed to_choose_labels();  ///< Zero-shot classification.
  static HeadNeed to_tag();
  static HeadNeed to_answer();
  /// Any head will do.
  static HeadNeed of_logits(std::string_view task);

  /// Throws unless `head` will do. `headless` is the Blueprint's.
  void require(const std::string& model, const HeadSpec& head, const std::string& headless) const;
};

/// The first label that starts so, in any letter case.
std::optional<int> find_label(const HeadSpec& head, std::string_view start);

}  // namespace clearhead
