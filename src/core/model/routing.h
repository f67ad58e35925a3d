#pragma once

#include <vector>

#include "ops/ops.h"

namespace clearhead {

/// Which tokens go to which experts, on the host. Each pair of a token and one of its experts has a
/// row, and an expert's rows are neighbours.
struct Routing {
  std::vector<float> weights;    ///< [tokens, experts]
  std::vector<RowGroup> groups;  ///< For each expert that has a row.
  std::vector<int> experts;      ///< For each group.
  std::vector<int> tokens;       ///< For each row.
  std::vector<int> starts;       ///< These two sum each token's rows, in the experts' order.
  std::vector<WeightedRow> terms;
  std::vector<float> scratch;
};

}  // namespace clearhead
