#pragma once

#include <exception>
#include <list>

#include "generate/prefix_store.h"
#include "generate/task.h"

namespace clearhead {

/// The tasks that share each pass over the weights, with their caches. It has no thread of its own.
class RunningBatch {
 public:
  struct Member {
    Task* task;
    Task::Needs needs;
    KvCache cache;
    int reused = 0;
    std::exception_ptr error;  ///< Once set, the member takes no more part.
  };

  RunningBatch(const Transformer& model, size_t cache_bytes)
      : model_(model), cache_bytes_(cache_bytes), context_(model.backend()) {}

  [[nodiscard]] size_t size() const { return members_.size(); }
  /// What the members' caches may grow to, and what is stored for later.
  [[nodiscard]] size_t bytes() const { return promised_ + store_.bytes(); }
  /// A member's caches never outgrow this, so none has to make way for another.
  [[nodiscard]] size_t bytes_for(const Task::Needs& needs) const;
  [[nodiscard]] bool has_room_for(const Task& task) const;
  /// Whether a member is about to read much that `task` could then copy.
  [[nodiscard]] bool should_wait(const Task& task) const;

  Member& add(Task& task);
  void remove(Member& member);
  /// Takes every member that is writing one token further, and reads some of the others' prompts.
  /// Returns how many tokens were read.
  int step();

 private:
  struct Turn {
    Member* member;
    int backlog;
    int rows;
  };

  void borrow(Member& member);
  [[nodiscard]] std::vector<Turn> plan();
  void run(const StackSpec& stack, std::span<const Turn> turns);
  void hand_out_logits(Tensor vectors, std::span<Member* const> owners);

  const Transformer& model_;
  size_t cache_bytes_;
  size_t promised_ = 0;
  Context context_;
  std::list<Member> members_;  // The oldest first.
  PrefixStore store_;
};

}  // namespace clearhead
