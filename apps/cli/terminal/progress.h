#pragma once

#include <chrono>
#include <string>

#include "clearhead/options.hpp"

namespace clearhead::cli {

/// "40 s", "12 min" or "3.5 h".
std::string format_duration(double seconds);

/// Shows slow work on stderr: a bar on a terminal, and an occasional line in a log.
class ProgressBar {
 public:
  /// An empty unit means bytes.
  explicit ProgressBar(std::string unit = "") : unit_(std::move(unit)) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  ProgressCallback callback() {
    return [this](const Progress& progress) { show(progress); };
  }

  /// `details`, if there are any, stand in place of the count and the rate.
  void show(const Progress& progress, const std::string& details = "");
  /// Clears the bar from a terminal, until the next update.
  void erase();

 private:
  using Clock = std::chrono::steady_clock;
  [[nodiscard]] std::string describe(const Progress& progress, const std::string& details,
                                     bool with_bar) const;

  std::string unit_;
  std::string task_;
  uint64_t done_at_start_ = 0;
  Clock::time_point started_;
  Clock::time_point shown_at_;
  bool shown_ = false;
  bool on_screen_ = false;
};

}  // namespace clearhead::cli
