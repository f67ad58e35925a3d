#pragma once

#include <mutex>

#include "clearhead/clearhead.hpp"

namespace clearhead::viewer {

/// A training run as the page shows it: its log, and what each snapshot's heads do. The run may
/// still be going. Threads may share it.
class TrainingView {
 public:
  /// Throws unless the folder holds a run.
  TrainingView(std::string folder, std::optional<Input> text, LoadOptions options);

  /// The figure as JSON, without the snapshots up to step `after`. It stops adding snapshots once
  /// it has worked for `seconds`.
  [[nodiscard]] std::string figure(int after, double seconds) const;
  /// A live page starts with one snapshot, and keeps asking for more.
  [[nodiscard]] std::string page(bool live) const;

 private:
  [[nodiscard]] std::string describe_snapshot(int step, const std::string& path) const;

  std::string folder_;
  std::optional<Input> text_;
  LoadOptions options_;
  mutable std::mutex mutex_;  // One model is loaded at a time.
};

}  // namespace clearhead::viewer
