#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace clearhead {

/// Lets threads use the cores one at a time, in the order in which they asked.
class Turns {
 public:
  void take();
  void release();
  /// For the thread whose turn it is, wherever it can pause. If its time is up and others wait,
  /// they go first.
  void share();

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kShortest{10};

  std::mutex mutex_;
  std::condition_variable passed_;
  uint64_t asked_ = 0;
  uint64_t served_ = 0;
  Clock::time_point last_pause_;
  /// A turn lasts as long as the one before it could not pause, so that the time is shared evenly.
  Clock::duration length_ = kShortest;
  Clock::time_point end_;
};

}  // namespace clearhead
