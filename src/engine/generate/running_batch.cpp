#include "generate/running_batch.h"

#include <algorithm>

namespace clearhead {
namespace {

// The prompt tokens in one pass. More would hold up those who are writing, and those who come
// next; fewer would leave the processor waiting for the weights.
constexpr int kRowsBesideWriters = 64;
constexpr int kRowsAlone = 256;

constexpr int kLogitRowsAtOnce = 96;
constexpr int kWorthWaitingFor = 16;
constexpr int kSparePositions = 128;

/// One task's failure is its own, and the batch goes on.
void guarded(RunningBatch::Member& member, FunctionRef<void()> work) {
  if (member.error) return;
  try {
    work();
  } catch (...) {
    member.error = std::current_exception();
  }
}

}  // namespace

size_t RunningBatch::bytes_for(const Task::Needs& needs) const {
  const KvCache empty = model_.make_cache();
  return empty.bytes_for(needs.positions) + empty.bytes_for(needs.source_positions);
}

bool RunningBatch::has_room_for(const Task& task) const {
  return promised_ + bytes_for(task.needs()) <= cache_bytes_;
}

bool RunningBatch::should_wait(const Task& task) const {
  const std::span<const int> wanted = task.tokens().first(task.needs().borrows);
  return std::ranges::any_of(members_, [&](const Member& other) {
    const int shared = other.needs.lends ? shared_start(other.task->tokens(), wanted) : 0;
    if (shared < other.cache.length() + kWorthWaitingFor) return false;
    // A far longer prompt is far back in the line for passes.
    const int ready = std::max(other.cache.length(), store_.longest(wanted));
    return shared >= ready + kWorthWaitingFor &&
           other.task->backlog(other.cache) <= 2 * (std::ssize(wanted) - ready);
  });
}

RunningBatch::Member& RunningBatch::add(Task& task) {
  Member& member = members_.emplace_back(Member{&task, task.needs(), model_.make_cache()});
  promised_ += bytes_for(member.needs);
  guarded(member, [&] { borrow(member); });
  return member;
}

void RunningBatch::borrow(Member& member) {
  const std::span<const int> tokens = member.task->tokens();
  const std::span<const int> wanted = tokens.first(member.needs.borrows);
  store_.find(wanted);  // So that others make the room.
  store_.shrink_to(cache_bytes_ - promised_);
  member.cache.reserve(
      std::min(static_cast<int>(tokens.size()) + kSparePositions, member.needs.positions));

  Prefix best = store_.find(wanted);
  for (const Member& other : members_) {
    if (!other.needs.lends || other.error) continue;
    const int shared = std::min(shared_start(other.task->tokens(), wanted), other.cache.length());
    if (shared > best.length) best = {&other.cache, shared};
  }
  if (best.cache != nullptr) member.cache.copy_from(*best.cache, 0, best.length);
  member.reused = best.length;
}

void RunningBatch::remove(Member& member) {
  promised_ -= bytes_for(member.needs);
  if (member.needs.lends)
    guarded(member, [&] { store_.keep(member.task->tokens(), std::move(member.cache)); });
  members_.remove_if([&](const Member& other) { return &other == &member; });
}

std::vector<RunningBatch::Turn> RunningBatch::plan() {
  std::vector<Turn> readers;
  std::vector<Turn> writers;
  for (Member& member : members_) {
    if (member.error) continue;
    int backlog = member.task->backlog(member.cache);
    if (member.needs.cuts == Cuts::at_steps) backlog = std::min(backlog, Transformer::kStepRows);
    backlog == 1 ? writers.push_back({&member, 1, 1}) : readers.push_back({&member, backlog, 0});
  }
  if (readers.empty()) return writers;

  // The oldest prompt is sure of a share, so none starves. The rest goes to the shortest first.
  const int budget = writers.empty() ? kRowsAlone : kRowsBesideWriters;
  Turn& oldest = readers.front();
  const int share = std::min(oldest.backlog, budget / 4);
  oldest.rows = oldest.member->needs.cuts == Cuts::anywhere ? share : oldest.backlog;
  // Prompts come first and fit one of the model's steps, so that it cuts none of them again.
  int left = std::clamp(Transformer::kStepRows - oldest.rows, 0, budget - share);
  std::vector<Turn*> shortest(readers.size());
  std::ranges::transform(readers, shortest.begin(), [](Turn& turn) { return &turn; });
  std::ranges::stable_sort(shortest, {}, &Turn::backlog);
  for (Turn* turn : shortest) {
    const int wanted = turn->backlog - turn->rows;
    if (turn->member->needs.cuts != Cuts::anywhere && wanted > left) continue;
    turn->rows += std::min(wanted, left);
    left -= std::min(wanted, left);
  }
  std::erase_if(readers, [](const Turn& turn) { return turn.rows == 0; });
  readers.insert(readers.end(), writers.begin(), writers.end());
  return readers;
}

int RunningBatch::step() {
  const std::vector<Turn> turns = plan();
  const Spec& spec = model_.spec();
  if (spec.encoder) run(*spec.encoder, turns);
  run(spec.stack, turns);
  int rows = 0;
  for (const Turn& turn : turns) rows += turn.rows;
  return rows;
}

void RunningBatch::run(const StackSpec& stack, std::span<const Turn> turns) {
  std::vector<Sequence> batch;
  std::vector<Member*> takers;
  int logit_rows = 0;
  for (const Turn& turn : turns) {
    Member& member = *turn.member;
    if (member.needs.stack != &stack) continue;
    guarded(member, [&] {
      Sequence next = member.task->unread(context_, member.cache);
      if (member.needs.cuts != Cuts::nowhere) next = next.part(0, turn.rows);
      if (next.cache != nullptr)
        next.cache->reserve(next.cache->length() + next.size(), member.needs.positions);
      batch.push_back(next);
      takers.push_back(&member);
      if (member.needs.logits) logit_rows += next.outputs;
    });
  }

  try {
    // The output head may be a third of the weights, so its product is shared too.
    const ArenaScope scope(context_.arena);
    const Tensor vectors = context_.arena.tensor(logit_rows, model_.spec().width);
    std::vector<Member*> owners;
    model_.run(stack, context_, batch, [&](const Transformer::Outputs& outputs) {
      Member& member = *takers[outputs.sequence];
      const Tensor rows = outputs.vectors;
      if (!member.needs.logits)
        return guarded(member, [&] { member.task->receive(context_, rows); });
      model_.backend().copy(rows, vectors.slice_rows(static_cast<int>(owners.size()), rows.rows));
      owners.insert(owners.end(), rows.rows, &member);
    });
    hand_out_logits(vectors, owners);
  } catch (...) {
    for (Member* member : takers) member->error = std::current_exception();
  }
}

void RunningBatch::hand_out_logits(Tensor vectors, std::span<Member* const> owners) {
  for (int first = 0; first < vectors.rows; first += kLogitRowsAtOnce) {
    const ArenaScope scope(context_.arena);
    const Tensor logits = model_.logits(
        context_, vectors.slice_rows(first, std::min(kLogitRowsAtOnce, vectors.rows - first)));
    for (int row = 0; row < logits.rows; ++row) {
      Member& member = *owners[first + row];
      guarded(member, [&] { member.task->receive(context_, logits.slice_rows(row, 1)); });
    }
  }
}

}  // namespace clearhead
