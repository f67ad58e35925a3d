#pragma once

#include <atomic>

#include "base/function_ref.h"

namespace clearhead {

/// Runs numbered tasks on a fixed set of threads, the caller's among them. Which thread takes
/// which task varies, so a task's result must not depend on it.
class ThreadPool {
 public:
  /// 0 means one thread for each usable core.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  [[nodiscard]] int threads() const { return threads_; }

  /// Calls task(0) to task(count - 1), and rethrows the first exception once all have ended.
  /// Callers on several threads take turns. A task must not call `run`.
  void run(int count, FunctionRef<void(int)> task);

 private:
  class Crew;
  Crew& crew();

  int threads_;
  std::atomic<Crew*> crew_ = nullptr;
};

}  // namespace clearhead
