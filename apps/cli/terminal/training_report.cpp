#include "cli/terminal/training_report.h"

#include <algorithm>
#include <utility>

#include "base/string_util.h"
#include "cli/terminal/terminal.h"
#include "train/log_lines.h"

namespace clearhead::cli {

void TrainingReport::follow(TrainOptions& options) {
  options.on_step = [this](const TrainStep& step) { show(step); };
  options.on_evaluation = [this](const Evaluation& evaluation) { show(evaluation); };
  options.on_progress = bar_.callback();
  options.load.on_progress = downloads_.callback();
}

void TrainingReport::show(const TrainStep& step) {
  step_ = step.step;
  const Clock::time_point now = Clock::now();
  const std::optional<Clock::time_point> before = std::exchange(last_step_at_, now);
  if (!before) return;
  const double share = 1.0 / std::min(++counted_, 50);
  loss_ += share * (step.loss - loss_);
  tokens_ += share * (step.tokens - tokens_);
  seconds_ += share * (std::chrono::duration<double>(now - *before).count() - seconds_);
  bar_.show(
      {"training", static_cast<uint64_t>(step.step), static_cast<uint64_t>(step.steps)},
      fmt::format("step {} of {}, loss {:.3f}, {:.0f} tokens/s, {} left", step.step, step.steps,
                  loss_, tokens_ / seconds_, format_duration(seconds_ * (step.steps - step.step))));
}

void TrainingReport::show(const Evaluation& evaluation) {
  bar_.erase();
  evaluated_ = evaluation.step;
  last_step_at_.reset();
  if (json_) {
    print(evaluation_json(evaluation));
    return flush();
  }
  std::string losses;
  if (evaluation.train_loss)
    losses += fmt::format("  training loss {:.4f}", *evaluation.train_loss);
  if (evaluation.val_loss)
    losses += fmt::format("  held-out loss {:.4f} {}", *evaluation.val_loss,
                          dim(fmt::format("({} tokens)", evaluation.val_tokens)));
  print_line("{}{}", bold(fmt::format("step {}", evaluation.step)), losses);
  for (const std::string_view line : split(trim(evaluation.sample), '\n'))
    print_line("  {} {}", dim("│"), printable(line));
  flush();
}

void TrainingReport::finish(const Evaluation& result) {
  if (evaluated_ != result.step) show(result);
}

}  // namespace clearhead::cli
