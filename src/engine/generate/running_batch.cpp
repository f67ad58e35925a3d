#include "generate/running_batch.h"

#include <algorithm>
#include <utility>

namespace clearhead {
namespace {

// The prompt tokens in one pass. More would hold up the tasks that are decoding, and those
// that come next; fewer would leave the processor waiting for the weights.
constexpr int kPrefillRowsWhileDecoding = 64;
constexpr int kPrefillRows = 256;

// Past this many rows the weights are no longer waited for, so guesses would only cost time.
constexpr int kRowsWithDrafts = 16;
constexpr int kMostDrafting = 4;

constexpr int kWorthWaitingFor = 16;
constexpr int kSparePositions = 128;

/// One task's failure is its own, and the batch goes on.
void guarded(RunningBatch::Slot& slot, FunctionRef<void()> work) {
  if (slot.error) return;
  try {
    work();
  } catch (...) {
    slot.error = std::current_exception();
  }
}

}  // namespace

void RunningBatch::run_alone(const Transformer& model, Task& task, KvCache& cache,
                             FunctionRef<bool(const Report&)> on_report) {
  RunningBatch batch(model, 0);
  Slot& slot = batch.slots_.emplace_back(
      Slot{&task, task.needs(), std::exchange(cache, model.make_cache(Retain::window))});
  slot.needs.cuts = Cuts::nowhere;  // No other task waits for its prefill.
  for (bool going = true; going && !slot.error;) {
    batch.step();
    guarded(slot, [&] {
      if (const std::optional<Report> report = task.report())
        going = on_report(*report) && !report->last;
    });
  }
  cache = std::move(slot.cache);
  if (slot.error) std::rethrow_exception(slot.error);
}

size_t RunningBatch::bytes_for(const Task::Needs& needs) const {
  return model_.make_cache(needs.retain).bytes_for(needs.positions) +
         model_.make_cache().bytes_for(needs.source_positions);
}

bool RunningBatch::has_room_for(const Task& task, size_t spare) const {
  const size_t bytes = bytes_for(task.needs());
  return bytes == 0 || budget_->promised + spare + bytes <= budget_->limit;
}

bool RunningBatch::should_wait(const Task& task) const {
  const std::span<const int> wanted = task.tokens().first(task.needs().reusable_tokens);
  return std::ranges::any_of(slots_, [&](const Slot& other) {
    const int shared = other.needs.shares_prefix ? shared_start(other.task->tokens(), wanted) : 0;
    if (shared < other.cache.length() + kWorthWaitingFor) return false;
    // A far longer prompt is far back in the line for passes.
    const int ready = std::max(other.cache.length(), store_.longest(wanted));
    return shared >= ready + kWorthWaitingFor &&
           other.task->pending(other.cache) <= 2 * (std::ssize(wanted) - ready);
  });
}

RunningBatch::Slot& RunningBatch::add(Task& task) {
  Slot& slot =
      slots_.emplace_back(Slot{&task, task.needs(), model_.make_cache(task.needs().retain)});
  budget_->promised += bytes_for(slot.needs);
  guarded(slot, [&] { reuse_prefix(slot); });
  return slot;
}

void RunningBatch::reuse_prefix(Slot& slot) {
  const std::span<const int> tokens = slot.task->tokens();
  const std::span<const int> wanted = tokens.first(slot.needs.reusable_tokens);
  store_.find(wanted);  // So that others make the room.
  budget_->make_room();
  slot.cache.reserve(
      std::min(static_cast<int>(tokens.size()) + kSparePositions, slot.needs.positions));

  Prefix best = store_.find(wanted);
  for (const Slot& other : slots_) {
    if (!other.needs.shares_prefix || other.error) continue;
    const int shared = other.cache.reusable(shared_start(other.task->tokens(), wanted),
                                            static_cast<int>(tokens.size()));
    if (shared > best.length) best = {&other.cache, shared};
  }
  if (best.cache != nullptr) slot.cache.copy_from(*best.cache, 0, best.length);
  slot.reused = best.length;
}

void RunningBatch::remove(Slot& slot) {
  budget_->promised -= bytes_for(slot.needs);
  if (slot.needs.shares_prefix)
    guarded(slot, [&] { store_.keep(slot.task->tokens(), std::move(slot.cache)); });
  slots_.remove_if([&](const Slot& other) { return &other == &slot; });
}

void RunningBatch::plan() {
  shares_.clear();
  std::ptrdiff_t prefills = 0;
  for (Slot& slot : slots_) {
    if (slot.error) continue;
    int pending = slot.task->pending(slot.cache);
    if (slot.needs.cuts == Cuts::at_steps) pending = std::min(pending, Transformer::kStepRows);
    if (pending == 1) {
      shares_.push_back({&slot, 1, 1});
    } else {  // Prompts come first and fit one of the model's steps, so that it cuts none again.
      shares_.insert(shares_.begin() + prefills++, {&slot, pending, 0});
    }
  }
  const auto decoding = static_cast<int>(shares_.size());
  const bool has_spare_rows = prefills == 0 && decoding <= kMostDrafting;
  for (const Share& share : shares_)
    share.slot->task->allow_drafts(has_spare_rows ? kRowsWithDrafts / decoding - 1 : 0);
  if (prefills == 0) return;
  share_prefill_rows(std::span(shares_).first(prefills),
                     prefills == std::ssize(shares_) ? kPrefillRows : kPrefillRowsWhileDecoding);
  std::erase_if(shares_, [](const Share& share) { return share.rows == 0; });
}

// The oldest prompt is sure of some rows, so none starves. The rest go to the shortest first.
void RunningBatch::share_prefill_rows(std::span<Share> prefills, int budget) {
  Share& oldest = prefills.front();
  const int assured = std::min(oldest.pending, budget / 4);
  oldest.rows = oldest.slot->needs.cuts == Cuts::anywhere ? assured : oldest.pending;
  int left = std::clamp(Transformer::kStepRows - oldest.rows, 0, budget - assured);
  std::vector<Share*> shortest(prefills.size());
  std::ranges::transform(prefills, shortest.begin(), [](Share& share) { return &share; });
  std::ranges::stable_sort(shortest, {}, &Share::pending);
  for (Share* share : shortest) {
    const int wanted = share->pending - share->rows;
    if (share->slot->needs.cuts != Cuts::anywhere && wanted > left) continue;
    share->rows += std::min(wanted, left);
    left -= std::min(wanted, left);
  }
}

int RunningBatch::step() {
  plan();
  const Spec& spec = model_.spec();
  if (spec.encoder) run(*spec.encoder);
  run(spec.stack);
  int rows = 0;
  for (const Share& share : shares_) rows += share.rows;
  return rows;
}

void RunningBatch::add_sequences(const Share& share) {
  Slot& slot = *share.slot;
  const size_t first = batch_.size();
  guarded(slot, [&] {
    slot.task->next_sequences(context_, slot.cache, batch_);
    for (Sequence& next : std::span(batch_).subspan(first)) {
      if (slot.needs.cuts != Cuts::nowhere && share.pending > 1) next = next.part(0, share.rows);
      if (next.cache != nullptr)
        next.cache->reserve(next.cache->length() + next.size(), slot.needs.positions);
      if (shares_.size() > 1) next.failure = &slot.error;
    }
  });
  if (slot.error) batch_.resize(first);
  sequence_slots_.resize(batch_.size(), &slot);
}

void RunningBatch::run(const StackSpec& stack) {
  batch_.clear();
  sequence_slots_.clear();
  logit_slots_.clear();
  for (const Share& share : shares_) {
    if (share.slot->needs.stack == &stack) add_sequences(share);
  }
  int logit_rows = 0;
  for (size_t i = 0; i < batch_.size(); ++i)
    logit_rows += sequence_slots_[i]->needs.logits ? batch_[i].outputs : 0;

  try {
    // The output head may be a third of the weights, so its product is shared too.
    const ArenaScope scope(context_.arena);
    const Tensor vectors = context_.arena.tensor(logit_rows, model_.spec().width);
    model_.run(stack, context_, batch_, [&](const Transformer::Outputs& outputs) {
      Slot& slot = *sequence_slots_[outputs.sequence];
      const Tensor rows = outputs.vectors;
      if (!slot.needs.logits) return guarded(slot, [&] { slot.task->receive(context_, rows); });
      model_.backend().copy(rows,
                            vectors.slice_rows(static_cast<int>(logit_slots_.size()), rows.rows));
      logit_slots_.insert(logit_slots_.end(), rows.rows, &slot);
    });
    if (logit_rows > 0) deliver_logits(vectors);
  } catch (...) {
    for (Slot* slot : sequence_slots_) slot->error = std::current_exception();
  }
}

void RunningBatch::deliver_logits(Tensor vectors) {
  model_.for_each_logits(context_, vectors, [&](int first, Tensor logits) {
    for (int row = 0; row < logits.rows; ++row) {
      Slot& slot = *logit_slots_[first + row];
      guarded(slot, [&] { slot.task->receive(context_, logits.slice_rows(row, 1)); });
    }
  });
  model_.backend().run_on_host(static_cast<int>(shares_.size()), [&](int i) {
    Slot& slot = *shares_[i].slot;
    guarded(slot, [&] { slot.task->sample(); });
  });
}

}  // namespace clearhead
