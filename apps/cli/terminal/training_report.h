#pragma once

#include <chrono>
#include <optional>

#include "clearhead/training.hpp"
#include "cli/terminal/progress.h"

namespace clearhead::cli {

/// Shows a run as it goes: a bar on stderr, and each evaluation on stdout.
class TrainingReport {
 public:
  explicit TrainingReport(bool json) : json_(json) {}

  /// Sets the callbacks, which refer to this object.
  void follow(TrainOptions& options);
  /// Shows the result, if the run was over already and so made no evaluation.
  void finish(const Evaluation& result);
  void erase() { bar_.erase(); }
  /// The last step that was taken; 0 if none was.
  [[nodiscard]] int step() const { return step_; }

 private:
  using Clock = std::chrono::steady_clock;
  void show(const TrainStep& step);
  void show(const Evaluation& evaluation);

  bool json_;
  ProgressBar bar_{"tokens"};
  ProgressBar downloads_;
  int step_ = 0;
  std::optional<int> evaluated_;
  std::optional<Clock::time_point> last_step_at_;
  // Running means over the latest steps.
  double loss_ = 0;
  double tokens_ = 0;
  double seconds_ = 0;
  int counted_ = 0;
};

}  // namespace clearhead::cli
