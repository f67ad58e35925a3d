// Which output head each task needs, and what is said of a model that lacks it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/spec.h"

namespace clearhead {

struct HeadNeed {
  std::vector<HeadKind> kinds;
  std::string_view task;        ///< Follows "it cannot".
  std::string_view suggestion;  ///< A model that can.

  static HeadNeed to_generate();
  static HeadNeed to_chat();
  static HeadNeed to_predict();
  static HeadNeed to_score();
  static HeadNeed to_classify();

  /// Throws unless `head` will do. `headless` is the Blueprint's.
  void require(const std::string& model, HeadKind head, const std::string& headless) const;
};

}  // namespace clearhead
