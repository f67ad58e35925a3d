// The steps of a classifier on either side of the model.
#pragma once

#include <string>
#include <vector>

#include "loaded/loaded_model.h"

namespace clearhead {

struct ClassifierCase {
  std::vector<int> ids;
  std::vector<int> types;
  bool cut = false;
  Probes probes;
};

/// Every label, best first.
std::vector<Label> rank_labels(const HeadSpec& head, const Distribution& distribution);

}  // namespace clearhead
