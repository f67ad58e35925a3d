#pragma once

#include <vector>

#include "circuits/pair_run.h"

namespace clearhead {

struct ScoredEdge {
  EdgeId id;
  float score = 0;
  float error = 0;
};

/// Every edge, largest first.
std::vector<ScoredEdge> score_edges(PairGroups& pairs, const EdgeOptions& options);

}  // namespace clearhead
