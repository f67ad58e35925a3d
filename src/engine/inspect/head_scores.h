#pragma once

#include <vector>

#include "clearhead/interpretation.hpp"
#include "model/hooks.h"

namespace clearhead {

/// Adds one layer's share to the scores while its patterns stream past.
class HeadScorer final : public Probe {
 public:
  /// `scores` must hold the ids, and arrays of zeros.
  HeadScorer(HookPoint pattern, HeadScores& scores);
  void visit(const Operations& operations, const Slice& slice) override;

 private:
  HeadScores& scores_;
  std::vector<int> earlier_;  // For each position, the last one before it with that token, or −1.
  int repeats_ = 0;
};

}  // namespace clearhead
