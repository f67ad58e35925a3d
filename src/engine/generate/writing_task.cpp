#include "generate/writing_task.h"

#include <cmath>

#include "generate/rules.h"

namespace clearhead {

WritingTask::WritingTask(const Transformer& model, GenerationJob job, std::span<const int> source,
                         Scoring scoring)
    : model_(model),
      job_(std::move(job)),
      source_(source),
      scoring_(scoring),
      text_(model.spec(), job_, job_.settings.max_tokens) {
  if (scoring_.prompt) news_.tokens.push_back({job_.prompt[0], NAN});
}

Task::Needs WritingTask::needs() const {
  const StackSpec& stack = model_.spec().stack;
  const auto prompt = static_cast<int>(job_.prompt.size());
  const bool plain =
      stack.causal && source_.empty() && std::ranges::none_of(job_.probes, &Probe::edits);
  // Probes and scores need every token read. The last always is, for its logits.
  const bool skips = plain && job_.probes.empty() && !scoring_.prompt;
  return {.stack = &stack,
          .positions = prompt + std::max(job_.settings.max_tokens - 1, 0),
          .source_positions = static_cast<int>(source_.size()),
          .cuts = source_.empty() ? allowed_cuts(stack, job_.probes) : Cuts::nowhere,
          .logits = true,
          .lends = plain,
          .borrows = skips ? prompt - 1 : 0};
}

int WritingTask::backlog(const KvCache& cache) const {
  const int held = model_.spec().stack.causal ? cache.length() : 0;
  return static_cast<int>(text_.history().size() + (desk_ ? 0 : source_.size())) - held;
}

Sequence WritingTask::unread(Context& context, KvCache& cache) {
  if (!desk_) {
    desk_ = std::make_unique<Desk>(Desk{Sampler(job_.settings.sampling)});
    if (!source_.empty()) {
      job_.source = &desk_->source.emplace(
          model_.read_source(context, {.ids = source_, .probes = job_.probes}));
    }
  }
  Sequence sequence = text_.unread(cache);
  if (scores_prompt()) sequence.outputs = sequence.size();
  return sequence;
}

void WritingTask::receive(Context& context, Tensor rows) {
  for (int row = 0; row < rows.rows; ++row) {
    desk_->next.read(model_.backend(), context, rows.slice_rows(row, 1));
    if (scores_prompt()) {
      note(job_.prompt[scored_++]);
      continue;
    }
    if (text_.generated() == 0) began_ = std::chrono::steady_clock::now();
    if (!text_.finished()) write_token();
    has_news_ = true;
  }
}

void WritingTask::write_token() {
  const Distribution& next = desk_->next;
  desk_->scores = next.logits;
  apply_rules(job_.settings, text_.history(), text_.generated(), desk_->scores);
  const int id = desk_->sampler.pick(desk_->scores);
  news_.text += text_.append(id, next.logits[id] - next.log_total);
  note(id);
}

void WritingTask::note(int id) {
  if (!scoring_.top) return;
  const Distribution& next = desk_->next;
  ScoredToken token{id, next.logits[id] - next.log_total};
  find_best(next.logits, *scoring_.top, desk_->best);
  token.best.reserve(desk_->best.size());
  for (const int rival : desk_->best)
    token.best.emplace_back(rival, next.logits[rival] - next.log_total);
  news_.tokens.push_back(std::move(token));
}

std::optional<Report> WritingTask::report() {
  if (!std::exchange(has_news_, false)) return std::nullopt;
  news_.last = text_.finished();
  if (news_.last) desk_.reset();
  return std::exchange(news_, {});
}

}  // namespace clearhead
