#pragma once

#include <vector>

#include "circuits/pair_run.h"
#include "inspect/ratio_of_means.h"

namespace clearhead {

struct CheckedCircuit {
  std::vector<EdgeId> edges;  ///< Pruned.
  RatioOfMeans kept = {};
  RatioOfMeans faithfulness = {};
};

/// Runs each clean prompt once for each circuit, while every other edge carries what its source
/// wrote on the corrupt prompt.
void check_circuits(PairGroups& pairs, std::span<CheckedCircuit> circuits);

}  // namespace clearhead
