#pragma once

#include <span>
#include <string>

#include "clearhead/training.hpp"

namespace clearhead {

/// The processes that share a run. Each takes a part of every batch, and they add up their
/// gradients. This base class is a group of one. All members must make the same calls, in order.
class ProcessGroup {
 public:
  virtual ~ProcessGroup() = default;

  [[nodiscard]] virtual int rank() const { return 0; }
  [[nodiscard]] virtual int size() const { return 1; }
  /// All-reduce: every member gets the totals, in place.
  virtual void sum(std::span<float> /*values*/) const {}
  virtual void sum(std::span<double> /*values*/) const {}
  /// Broadcast: what the member of rank 0 passed.
  [[nodiscard]] virtual std::string broadcast(std::string text) const { return text; }

  [[nodiscard]] bool is_root() const { return rank() == 0; }
};

/// `train`, as one of several processes.
Evaluation train_in_group(const std::string& file, const std::string& folder,
                          const TrainOptions& options, const ProcessGroup& group);

/// How many copies of this program a launcher such as mpirun has started.
int launched_copies();

}  // namespace clearhead
