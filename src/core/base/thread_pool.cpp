#include "base/thread_pool.h"

#include <pthread.h>

#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/system.h"

namespace clearhead {
namespace {

constexpr int kMaxThreads = 1024;

// Long enough to bridge the gap between two decode steps; waking a parked thread costs more.
constexpr std::chrono::microseconds kSpinTime{500};

/// How many forks lie between the first process and this one.
int fork_depth() {
  static std::atomic<int> depth = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++depth; });
  return depth.load(std::memory_order_relaxed);
}

/// Waits for `ready` without sleeping; false if it took too long.
template <typename Ready>
bool spin_until(Ready ready) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 128; ++i) {
      if (ready()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("yield");
#endif
    }
    std::this_thread::yield();  // With more threads than cores, let the one with work run.
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

class ThreadPool::Crew {
 public:
  explicit Crew(int helpers) {
    try {
      for (int i = 0; i < helpers; ++i) helpers_.emplace_back([this] { serve(); });
    } catch (const std::system_error& error) {
      stop();
      fail(ErrorKind::too_large, "cannot start {} threads: {}", helpers + 1, error.what());
    }
  }
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew() { stop(); }

  [[nodiscard]] bool in_this_process() const { return fork_depth_ == fork_depth(); }

  void run(int count, FunctionRef<void(int)> task) {
    const std::lock_guard one_caller(callers_);
    task_ = &task;
    count_ = count;
    unfinished_ = count;
    unclaimed_ = count;
    wake();
    work();
    wait([this] { return unfinished_ == 0; });
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  }

 private:
  void serve() {
    while (!stopping_) {
      work();
      wait([this] { return unclaimed_ > 0 || stopping_; });
    }
  }

  // The job is read only after a claim on it, so a helper that wakes late delays nobody.
  void work() {
    for (int left = unclaimed_; left > 0; left = unclaimed_) {
      if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
      try {
        (*task_)(count_ - left);
      } catch (...) {
        const std::lock_guard lock(mutex_);
        if (!error_) error_ = std::current_exception();
      }
      if (--unfinished_ == 0) wake();
    }
  }

  template <typename Ready>
  void wait(Ready ready) {
    if (spin_until(ready)) return;
    std::unique_lock lock(mutex_);
    ++parked_;
    changed_.wait(lock, ready);
    --parked_;
  }

  void wake() {
    if (parked_ == 0) return;
    const std::lock_guard lock(mutex_);
    changed_.notify_all();
  }

  void stop() {
    stopping_ = true;
    wake();
    for (std::thread& helper : helpers_) helper.join();
  }

  const int fork_depth_ = fork_depth();
  const FunctionRef<void(int)>* task_ = nullptr;
  int count_ = 0;
  std::atomic<int> unclaimed_ = 0;
  std::atomic<int> unfinished_ = 0;
  std::atomic<int> parked_ = 0;
  std::atomic<bool> stopping_ = false;
  std::exception_ptr error_;
  std::mutex callers_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::thread> helpers_;
};

ThreadPool::ThreadPool(int threads) : threads_(threads == 0 ? usable_cores() : threads) {
  if (threads < 0 || threads > kMaxThreads) {
    fail(ErrorKind::invalid_argument, "threads is {}; use 1 to {}, or 0 for every core", threads,
         kMaxThreads);
  }
}

ThreadPool::~ThreadPool() {
  Crew* crew = crew_;
  if (crew != nullptr && crew->in_this_process()) delete crew;
}

// A forked child inherits the crew's locks but not its threads, so it abandons them for new ones.
ThreadPool::Crew& ThreadPool::crew() {
  Crew* current = crew_;
  if (current != nullptr && current->in_this_process()) return *current;
  auto fresh = std::make_unique<Crew>(threads_ - 1);
  if (crew_.compare_exchange_strong(current, fresh.get())) return *fresh.release();
  return *current;
}

void ThreadPool::run(int count, FunctionRef<void(int)> task) {
  if (count > 1 && threads_ > 1) {
    crew().run(count, task);
  } else {
    for (int i = 0; i < count; ++i) task(i);
  }
}

}  // namespace clearhead
