// Continuous batching. Tasks join and leave the batch between passes, and since a row's result
// never depends on its neighbours, each gets what it would get alone.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>

#include "generate/running_batch.h"
#include "loaded/loaded_model.h"

namespace clearhead {

/// Runs tasks from any number of threads, on a thread of its own. It must outlive their tickets.
class Scheduler {
 public:
  struct Limits {
    size_t batch = 0;        ///< Tasks that run at once. A ticket runs fewer than remain free.
    size_t cache_bytes = 0;  ///< For their keys and values, and those kept for reuse.
  };

  struct Statistics {
    uint64_t running = 0;
    uint64_t waiting = 0;
    uint64_t cache_bytes = 0;
    uint64_t passes = 0;
    uint64_t tokens_read = 0;
    uint64_t tokens_reused = 0;
  };

  /// Some tasks that were submitted together. If one fails, the others are dropped.
  class Ticket {
   public:
    /// Throws if a task could never fit the cache. Only an `eager` ticket is woken before its end.
    Ticket(Scheduler& scheduler, std::vector<Task*> tasks, bool eager);
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    /// Drops what is unfinished, and waits until the scheduler has let go of it.
    ~Ticket();

    /// The new reports, after waiting no longer than that for some. Rethrows a task's failure.
    std::vector<Report> collect(std::chrono::milliseconds patience);
    /// Whether every task's last report has been collected.
    [[nodiscard]] bool done() const { return done_; }

   private:
    friend Scheduler;
    [[nodiscard]] bool is_void() const { return cancelled_ || error_; }
    [[nodiscard]] size_t waiting() const { return is_void() ? 0 : tasks_.size() - started_; }
    [[nodiscard]] bool has_ended() const { return running_ == 0 && waiting() == 0; }

    Scheduler& scheduler_;
    const std::vector<Task*> tasks_;
    const bool eager_;
    bool done_ = false;

    // The scheduler's mutex guards these.
    std::condition_variable changed_;
    size_t started_ = 0;
    size_t running_ = 0;
    bool cancelled_ = false;
    std::exception_ptr error_;
    std::vector<Report> reports_;
  };

  Scheduler(const LoadedModel& model, Limits limits);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();

  [[nodiscard]] Statistics statistics() const;
  /// How many tokens' keys and values fit the cache, up to `most`.
  [[nodiscard]] int cache_positions(int most) const;

 private:
  struct Running {
    Ticket* ticket;
    size_t task;
    RunningBatch::Slot* slot;
  };

  void work();
  [[nodiscard]] Ticket* next_in_line() const;
  void admit(std::unique_lock<std::mutex>& lock);
  /// Posts the task's report, and returns whether it is free.
  bool settle(const Running& running);

  const Limits limits_;
  RunningBatch batch_;  // Like running_tasks_, for the scheduler's thread alone.
  std::vector<Running> running_tasks_;

  mutable std::mutex mutex_;
  std::condition_variable called_;
  std::vector<Ticket*> tickets_;  // The oldest first.
  Statistics statistics_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace clearhead
