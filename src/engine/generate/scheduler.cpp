#include "generate/scheduler.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace clearhead {

Scheduler::Ticket::Ticket(Scheduler& scheduler, const LoadedModel& model, std::vector<Task*> tasks,
                          bool eager)
    : scheduler_(scheduler),
      tasks_(std::move(tasks)),
      lane_(scheduler.lane_for(model, tasks_)),
      eager_(eager) {
  for (const Task* task : tasks_) {
    const Task::Needs needs = task->needs();
    const size_t bytes = lane_.batch.bytes_for(needs);
    if (bytes <= scheduler.limits_.cache_bytes) continue;
    fail(ErrorKind::too_large, "the keys and values of {} tokens take {}, but the cache has {}",
         needs.positions + needs.source_positions, format_bytes(static_cast<double>(bytes)),
         format_bytes(static_cast<double>(scheduler.limits_.cache_bytes)));
  }
  const std::lock_guard lock(scheduler.mutex_);
  scheduler.tickets_.push_back(this);
  scheduler.note_change();
}

Scheduler::Ticket::~Ticket() {
  std::unique_lock lock(scheduler_.mutex_);
  cancelled_ = true;
  scheduler_.note_change();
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

Scheduler::Scheduler(Limits limits)
    : limits_(limits), budget_(std::make_shared<CacheBudget>(CacheBudget{limits.cache_bytes})) {}

Scheduler::~Scheduler() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    called_.notify_all();
  }
  for (Lane& lane : lanes_) {
    if (lane.thread.joinable()) lane.thread.join();
  }
}

const LoadedModel& Scheduler::add(const LoadedModel& model) {
  LoadedModel& copy = models_.emplace_back(model);
  const auto pause = [this] { turns_.share(); };
  copy.transformer = model.transformer.with_heartbeat(pause);
  if (std::optional<Transformer>& draft = copy.drafting.model) draft = draft->with_heartbeat(pause);
  for (const bool is_for_long_passes : {false, true}) {
    Lane& lane = lanes_.emplace_back(Lane{copy, is_for_long_passes, {copy.transformer, budget_}});
    lane.thread = std::thread([this, &lane] { work(lane); });
  }
  return copy;
}

Scheduler::Lane& Scheduler::lane_for(const LoadedModel& model, const std::vector<Task*>& tasks) {
  constexpr size_t kLongPass = 256;
  const bool is_long = std::ranges::any_of(tasks, [](const Task* task) {
    const Task::Needs needs = task->needs();
    return needs.cuts != Cuts::anywhere &&
           task->tokens().size() + needs.source_positions > kLongPass;
  });
  return *std::ranges::find_if(lanes_, [&](const Lane& lane) {
    return &lane.model == &model && lane.is_for_long_passes == is_long;
  });
}

void Scheduler::note_change() {
  ++changes_;
  called_.notify_all();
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

int Scheduler::cache_positions(const LoadedModel& model, int most) const {
  const KvCache cache = model.transformer.make_cache(Retain::window);
  int fitting = 0;
  for (int step = 1 << 24; step > 0; step /= 2) {
    const int more = fitting + step;
    if (more <= most && cache.bytes_for(more) <= limits_.cache_bytes) fitting = more;
  }
  return fitting;
}

void Scheduler::work(Lane& lane) {
  std::unique_lock lock(mutex_);
  const auto unlocked = [&](const auto& action) {
    lock.unlock();
    action();
    lock.lock();
  };
  const auto waits_here = [&](const Ticket* t) { return &t->lane_ == &lane && t->waiting() > 0; };
  for (uint64_t seen = 0;; seen = changes_) {
    called_.wait(lock, [&] {
      return stopping_ || (changes_ != seen && std::ranges::any_of(tickets_, waits_here));
    });
    if (stopping_) return;
    unlocked([&] { turns_.take(); });
    for (admit(lane, lock); !lane.running.empty(); admit(lane, lock)) {
      statistics_.cache_bytes = budget_->used();
      int tokens = 0;
      unlocked([&] { tokens = lane.batch.step(); });
      ++statistics_.passes;
      statistics_.tokens_read += tokens;
      if (std::erase_if(lane.running, [this](const Running& each) { return settle(each); }) > 0)
        note_change();
      statistics_.cache_bytes = budget_->used();
      unlocked([&] { turns_.share(); });
    }
    turns_.release();
  }
}

/// The ticket with the fewest tasks running, so that a large one shuts nobody out. One that has
/// some running leaves slots and memory free, so that a newcomer need not wait for a task to end.
Scheduler::Ticket* Scheduler::next_in_line(const Lane* lane) const {
  Ticket* next = nullptr;
  for (Ticket* ticket : tickets_) {
    const RunningBatch& batch = ticket->lane_.batch;
    if (lane != nullptr && &ticket->lane_ != lane) continue;
    if (ticket->waiting() == 0 || ticket->running_ >= limits_.batch - batch.size()) continue;
    if (ticket->running_ > 0 && !batch.has_room_for(ticket->next(), limits_.cache_bytes / 8))
      continue;
    if (next != nullptr && next->running_ <= ticket->running_) continue;
    if (!batch.should_wait(ticket->next())) next = ticket;
  }
  return next;
}

void Scheduler::admit(Lane& lane, std::unique_lock<std::mutex>& lock) {
  while (Ticket* ticket = next_in_line(&lane)) {
    // Nobody takes the memory of the task that is first in line, or a long one might wait for ever.
    const Ticket* first = next_in_line(nullptr);
    const size_t spare = first == ticket ? 0 : first->lane_.batch.bytes_for(first->next().needs());
    if (!lane.batch.has_room_for(ticket->next(), spare)) return;
    const size_t task = ticket->started_++;
    ++ticket->running_;
    lock.unlock();
    lane.running.push_back({ticket, task, &lane.batch.add(*ticket->tasks_[task])});
    lock.lock();
    statistics_.tokens_reused += lane.running.back().slot->reused;
    note_change();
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
    ticket.lane_.batch.remove(slot);
    --ticket.running_;
  }
  if (ticket.has_ended() || (ticket.eager_ && report)) ticket.changed_.notify_one();
  return leaves;
}

}  // namespace clearhead
