#include "cli/terminal/progress.h"

#include <unistd.h>

#include <cstdio>

#include "base/error.h"
#include "cli/terminal/heat_map.h"
#include "cli/terminal/terminal.h"

namespace clearhead::cli {

std::string format_duration(double seconds) {
  if (seconds < 180) return fmt::format("{:.0f} s", seconds);
  return seconds < 7200 ? fmt::format("{:.0f} min", seconds / 60)
                        : fmt::format("{:.1f} h", seconds / 3600);
}

std::string ProgressBar::describe(const Progress& progress, const std::string& details,
                                  bool with_bar) const {
  const auto amount = [&](double value) {
    return unit_.empty() ? format_bytes(value) : fmt::format("{:.0f}", value);
  };
  const auto done = static_cast<double>(progress.done);
  const auto total = static_cast<double>(progress.total);
  std::string text = printable(progress.task);
  if (progress.done == 0) return text;
  if (total > 0 && with_bar) text += " " + pad_right(bar(done / total, 16), 16) + "▏";
  if (!details.empty()) return text + " " + details;
  if (total > 0) text += fmt::format(" {:3.0f}%", 100 * done / total);
  text += "  " + amount(done) + (total > 0 ? " of " + amount(total) : "");
  if (!unit_.empty()) text += " " + unit_;

  const double seconds = std::chrono::duration<double>(Clock::now() - started_).count();
  const double rate = (done - static_cast<double>(done_at_start_)) / seconds;
  if (seconds > 0.5 && rate > 0) {
    if (rate >= 10) text += fmt::format(", {}/s", amount(rate));
    if (total > done) text += ", " + format_duration((total - done) / rate) + " left";
  }
  return text;
}

void ProgressBar::show(const Progress& progress, const std::string& details) {
  using namespace std::chrono_literals;
  constexpr uint64_t kLargeDownload = 5'000'000;
  const Clock::time_point now = Clock::now();
  if (progress.task != task_) {
    erase();
    task_ = progress.task;
    done_at_start_ = progress.done;
    started_ = shown_at_ = now;
    shown_ = false;
  }
  const bool terminal = isatty(STDERR_FILENO) != 0;
  const bool finished = progress.done > 0 && progress.done == progress.total;
  const bool will_be_slow =
      unit_.empty() && (progress.total > kLargeDownload || progress.done == 0);
  const bool due = now - shown_at_ > (terminal ? 100ms : 5s) || (will_be_slow && !shown_);
  if (finished ? !shown_ : !due) return;
  shown_ = true;
  shown_at_ = now;
  const std::string text = describe(progress, details, terminal);
  on_screen_ = terminal && !finished;
  const std::string line = terminal ? "\r" + clip(text, terminal_width() - 1) + "\x1B[K" : text;
  (void)std::fputs((line + (on_screen_ ? "" : "\n")).c_str(), stderr);
}

void ProgressBar::erase() {
  if (on_screen_) (void)std::fputs("\r\x1B[K", stderr);
  on_screen_ = false;
}

}  // namespace clearhead::cli
