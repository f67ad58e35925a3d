// Continuous batching. Tasks join and leave the batch between passes, and since a row's result
// never depends on its neighbours, each gets what it would get alone.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>

#include "generate/running_batch.h"
#include "generate/turns.h"
#include "loaded/loaded_model.h"

namespace clearhead {

/// Runs tasks from any number of threads, on threads of its own. It must outlive their tickets.
///
/// Each model has two batches: one for long texts that must be read in one pass, and one for the
/// rest. The batches take turns, and can change between any two layers.
class Scheduler {
  struct Lane;

 public:
  struct Limits {
    size_t batch = 0;        ///< Tasks in a batch. A ticket runs fewer than remain free.
    size_t cache_bytes = 0;  ///< For all keys and values, with those kept for reuse.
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
    Ticket(Scheduler& scheduler, const LoadedModel& model, std::vector<Task*> tasks, bool eager);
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
    [[nodiscard]] Task& next() const { return *tasks_[started_]; }
    [[nodiscard]] bool has_ended() const { return running_ == 0 && waiting() == 0; }

    Scheduler& scheduler_;
    const std::vector<Task*> tasks_;
    Lane& lane_;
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

  explicit Scheduler(Limits limits);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();

  /// Returns a copy that pauses between layers, for the tasks and tickets. Call it before any
  /// ticket.
  const LoadedModel& add(const LoadedModel& model);

  [[nodiscard]] Statistics statistics() const;
  /// How many tokens' keys and values fit the cache, up to `most`.
  [[nodiscard]] int cache_positions(const LoadedModel& model, int most) const;

 private:
  struct Running {
    Ticket* ticket;
    size_t task;
    RunningBatch::Slot* slot;
  };

  struct Lane {
    const LoadedModel& model;
    bool is_for_long_passes;
    RunningBatch batch;  // Like `running` and the budget, only for the lane whose turn it is.
    std::vector<Running> running = {};
    std::thread thread = {};
  };

  Lane& lane_for(const LoadedModel& model, const std::vector<Task*>& tasks);
  void note_change();
  void work(Lane& lane);
  /// In that lane, or in any.
  [[nodiscard]] Ticket* next_in_line(const Lane* lane) const;
  void admit(Lane& lane, std::unique_lock<std::mutex>& lock);
  /// Posts the task's report, and returns whether it is free.
  bool settle(const Running& running);

  const Limits limits_;
  const std::shared_ptr<CacheBudget> budget_;
  Turns turns_;
  std::list<LoadedModel> models_;
  std::list<Lane> lanes_;

  mutable std::mutex mutex_;
  std::condition_variable called_;
  std::vector<Ticket*> tickets_;  // The oldest first.
  Statistics statistics_;
  uint64_t changes_ = 0;  // Of anything that might let a waiting task start.
  bool stopping_ = false;
};

}  // namespace clearhead
