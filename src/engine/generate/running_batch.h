#pragma once

#include <exception>
#include <list>
#include <memory>

#include "generate/cache_budget.h"
#include "generate/task.h"

namespace clearhead {

/// The decode loop: the tasks that share each pass over the weights, with their caches. It has no
/// thread of its own.
class RunningBatch {
 public:
  struct Slot {
    Task* task;
    Task::Needs needs;
    KvCache cache;
    int reused = 0;
    std::exception_ptr error;  ///< Once set, the slot takes no more part.
  };

  RunningBatch(const Transformer& model, size_t cache_bytes)
      : RunningBatch(model, std::make_shared<CacheBudget>(CacheBudget{cache_bytes})) {}
  /// Batches that share a budget must take turns.
  RunningBatch(const Transformer& model, std::shared_ptr<CacheBudget> budget)
      : model_(model),
        budget_(std::move(budget)),
        context_(model.backend()),
        store_(budget_->stores.emplace_back()) {}

  /// Runs one task on the caller's thread, until it ends or `on_report` returns false. `cache` may
  /// hold a start of its tokens.
  static void run_alone(const Transformer& model, Task& task, KvCache& cache,
                        FunctionRef<bool(const Report&)> on_report);

  [[nodiscard]] size_t size() const { return slots_.size(); }
  /// A slot's caches never outgrow this, so none has to make way for another.
  [[nodiscard]] size_t bytes_for(const Task::Needs& needs) const;
  /// With `spare` bytes left over.
  [[nodiscard]] bool has_room_for(const Task& task, size_t spare = 0) const;
  /// Whether a slot is about to read much that `task` could then copy.
  [[nodiscard]] bool should_wait(const Task& task) const;

  Slot& add(Task& task);
  void remove(Slot& slot);
  /// Takes every slot that is decoding one token further, and reads some of the others' prompts.
  /// Returns how many tokens were read.
  int step();

 private:
  struct Share {
    Slot* slot;
    int pending;
    int rows;
  };

  void reuse_prefix(Slot& slot);
  /// Fills `shares_`.
  void plan();
  static void share_prefill_rows(std::span<Share> prefills, int budget);
  void add_sequences(const Share& share);
  void run(const StackSpec& stack);
  void deliver_logits(Tensor vectors);

  const Transformer& model_;
  std::shared_ptr<CacheBudget> budget_;
  Context context_;
  std::list<Slot> slots_;  // The oldest first.
  PrefixStore& store_;

  // Kept from step to step, so that a decode step allocates nothing.
  std::vector<Share> shares_;
  std::vector<Sequence> batch_;
  std::vector<Slot*> sequence_slots_;
  std::vector<Slot*> logit_slots_;
};

}  // namespace clearhead
