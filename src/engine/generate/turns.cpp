#include "generate/turns.h"

#include <algorithm>

namespace clearhead {

void Turns::take() {
  std::unique_lock lock(mutex_);
  const uint64_t own = asked_++;
  passed_.wait(lock, [&] { return served_ == own; });
  last_pause_ = Clock::now();
  end_ = last_pause_ + length_;
}

void Turns::release() {
  const std::lock_guard lock(mutex_);
  length_ = std::max<Clock::duration>(Clock::now() - last_pause_, kShortest);
  ++served_;
  passed_.notify_all();
}

void Turns::share() {
  {
    const std::lock_guard lock(mutex_);
    if (const Clock::time_point now = Clock::now(); asked_ == served_ + 1 || now < end_) {
      last_pause_ = now;
      return;
    }
  }
  release();
  take();
}

}  // namespace clearhead
