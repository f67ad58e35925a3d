#include "cli/terminal/training_report.h"

#include <algorithm>
#include <utility>

#include "base/string_util.h"
#include "cli/terminal/table.h"
#include "cli/terminal/terminal.h"
#include "train/log_lines.h"

namespace clearhead::cli {
namespace {

void print_confusion(const Evaluation& result) {
  constexpr size_t kMostShown = 20;
  const size_t count = result.labels.size();
  if (count > kMostShown) return print_line("\nThe confusion table is in the log's last line.");
  print_line("\nHeld-out rows by their true label, with a column for each predicted one");
  Table table("l" + std::string(count, 'r'));
  std::vector<std::string> names = {""};
  for (const std::string& label : result.labels) names.push_back(printable(label));
  table.header(names);
  for (size_t label = 0; label < count; ++label) {
    std::vector<std::string> cells = {names[label + 1]};
    for (const int rows : result.confusion[label]) cells.push_back(std::to_string(rows));
    table.row(std::move(cells));
  }
  table.print();
}

}  // namespace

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
                          dim(fmt::format("({} {})", evaluation.val_tokens,
                                          evaluation.labels.empty() ? "tokens" : "rows")));
  if (evaluation.accuracy && evaluation.f1)
    losses +=
        fmt::format("  accuracy {:.1f}%  F1 {:.3f}", 100 * *evaluation.accuracy, *evaluation.f1);
  print_line("{}{}", bold(fmt::format("step {}", evaluation.step)), losses);
  for (const std::string_view line : split(trim(evaluation.sample), '\n'))
    print_line("  {} {}", dim("│"), printable(line));
  flush();
}

void TrainingReport::finish(const Evaluation& result) {
  if (evaluated_ != result.step) show(result);
  if (!json_ && !result.labels.empty()) print_confusion(result);
}

}  // namespace clearhead::cli
