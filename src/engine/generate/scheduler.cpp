#include "generate/scheduler.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace clearhead {

Scheduler::Ticket::Ticket(Scheduler& scheduler, std::vector<Task*> tasks, bool eager)
    : scheduler_(scheduler), tasks_(std::move(tasks)), eager_(eager) {
  for (const Task* task : tasks_) {
    const Task::Needs needs = task->needs();
    const size_t bytes = scheduler.batch_.bytes_for(needs);
    if (bytes <= scheduler.limits_.cache_bytes) continue;
    fail(ErrorKind::too_large, "the keys and values of {} tokens take {}, but the cache has {}",
         needs.positions + needs.source_positions, format_bytes(static_cast<double>(bytes)),
         format_bytes(static_cast<double>(scheduler.limits_.cache_bytes)));
  }
  const std::lock_guard lock(scheduler.mutex_);
  scheduler.tickets_.push_back(this);
  scheduler.called_.notify_one();
}

Scheduler::Ticket::~Ticket() {
  std::unique_lock lock(scheduler_.mutex_);
  cancelled_ = true;
  changed_.wait(lock, [this] { return has_ended(); });
  std::erase(scheduler_.tickets_, this);
}

std::vector<Report> Scheduler::Ticket::collect(std::chrono::milliseconds patience) {
  std::unique_lock lock(scheduler_.mutex_);
  changed_.wait_for(lock, patience,
                    [this] { return has_ended() || (eager_ && !reports_.empty()); });
  if (error_) std::rethrow_exception(error_);
  done_ = has_ended();
  return std::exchange(reports_, {});
}

Scheduler::Scheduler(const LoadedModel& model, Limits limits)
    : limits_(limits), batch_(model.transformer, limits.cache_bytes), thread_([this] { work(); }) {}

Scheduler::~Scheduler() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    called_.notify_one();
  }
  thread_.join();
}

Scheduler::Statistics Scheduler::statistics() const {
  const std::lock_guard lock(mutex_);
  Statistics now = statistics_;
  for (const Ticket* ticket : tickets_) {
    now.running += ticket->running_;
    now.waiting += ticket->waiting();
  }
  return now;
}

int Scheduler::cache_positions(int most) const {
  int fitting = 0;
  for (int step = 1 << 24; step > 0; step /= 2) {
    const int more = fitting + step;
    if (more <= most && batch_.bytes_for({.positions = more}) <= limits_.cache_bytes)
      fitting = more;
  }
  return fitting;
}

void Scheduler::work() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    admit(lock);
    if (running_tasks_.empty()) {
      called_.wait(lock);
      continue;
    }
    statistics_.cache_bytes = batch_.bytes();
    lock.unlock();
    const int tokens = batch_.step();
    lock.lock();
    ++statistics_.passes;
    statistics_.tokens_read += tokens;
    std::erase_if(running_tasks_, [this](const Running& running) { return settle(running); });
    statistics_.cache_bytes = batch_.bytes();
  }
}

/// The ticket with the fewest tasks running, so that a large one shuts nobody out. One that has
/// some running leaves slots and memory free, so that a newcomer need not wait for a task to end.
Scheduler::Ticket* Scheduler::next_in_line() const {
  Ticket* next = nullptr;
  for (Ticket* ticket : tickets_) {
    if (ticket->waiting() == 0 || ticket->running_ >= limits_.batch - batch_.size()) continue;
    const Task& task = *ticket->tasks_[ticket->started_];
    if (ticket->running_ > 0 && !batch_.has_room_for(task, limits_.cache_bytes / 8)) continue;
    if (next != nullptr && next->running_ <= ticket->running_) continue;
    if (!batch_.should_wait(task)) next = ticket;
  }
  return next;
}

void Scheduler::admit(std::unique_lock<std::mutex>& lock) {
  while (batch_.size() < limits_.batch) {
    Ticket* ticket = next_in_line();
    // Nobody overtakes a task that waits for memory, or a long one might wait for ever.
    if (ticket == nullptr || !batch_.has_room_for(*ticket->tasks_[ticket->started_])) return;
    const size_t task = ticket->started_++;
    ++ticket->running_;
    lock.unlock();
    running_tasks_.push_back({ticket, task, &batch_.add(*ticket->tasks_[task])});
    lock.lock();
    statistics_.tokens_reused += running_tasks_.back().slot->reused;
  }
}

bool Scheduler::settle(const Running& running) {
  Ticket& ticket = *running.ticket;
  RunningBatch::Slot& slot = *running.slot;
  if (!ticket.error_) ticket.error_ = slot.error;
  std::optional<Report> report = ticket.is_void() ? std::nullopt : slot.task->report();
  const bool leaves = ticket.is_void() || (report && report->last);
  if (report) {
    report->task = running.task;
    report->reused = slot.reused;
    ticket.reports_.push_back(std::move(*report));
  }
  if (leaves) {
    batch_.remove(slot);
    --ticket.running_;
  }
  if (ticket.has_ended() || (ticket.eager_ && report)) ticket.changed_.notify_one();
  return leaves;
}

}  // namespace clearhead
