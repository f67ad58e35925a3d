// From a classifier's logits to its labels.
#pragma once

#include <vector>

#include "loaded/loaded_model.h"

namespace clearhead {

/// Every label, best first.
std::vector<Label> rank_labels(const HeadSpec& head, const Distribution& distribution);

}  // namespace clearhead
