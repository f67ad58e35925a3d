#include "generate/decode_task.h"

#include <cmath>

#include "generate/rules.h"

namespace clearhead {

DecodeTask::DecodeTask(const Transformer& model, GenerationJob job, std::span<const int> source,
                       Scoring scoring)
    : model_(model),
      job_(std::move(job)),
      source_(source),
      scoring_(scoring),
      text_(model.spec(), job_) {
  if (scoring_.prompt) report_.tokens.push_back({job_.prompt[0], NAN});
}

Task::Needs DecodeTask::needs() const {
  const StackSpec& stack = model_.spec().stack;
  const auto prompt = static_cast<int>(job_.prompt.size());
  // A cache that has slid no longer holds the start of its text.
  const bool plain = stack.causal && !stack.has_cross_attention() && !job_.settings.slide &&
                     std::ranges::none_of(job_.probes, &Probe::edits);
  // Probes and scores need every token read. The last always is, for its logits.
  const bool skips = plain && job_.probes.empty() && !scoring_.prompt;
  return {.stack = &stack,
          .positions = text_.positions(),
          .source_positions = static_cast<int>(source_.size()),
          .cuts = source_.empty() && !job_.settings.slide ? allowed_cuts(stack, job_.probes)
                                                          : Cuts::nowhere,
          .logits = true,
          .shares_prefix = plain,
          .reusable_tokens = skips ? prompt - 1 : 0,
          .retain = edits_grid(job_.probes) ? Retain::all : Retain::window};
}

int DecodeTask::pending(const KvCache& cache) const {
  return text_.pending(cache) + (buffers_ ? 0 : static_cast<int>(source_.size()));
}

void DecodeTask::next_sequences(Context& context, KvCache& cache, std::vector<Sequence>& batch) {
  if (!buffers_) {
    buffers_ = std::make_unique<Buffers>(Buffers{Sampler(job_.settings.sampling)});
    if (!source_.empty()) {
      job_.source = &buffers_->source.emplace(
          model_.read_source(context, {.ids = source_, .probes = job_.probes}));
    }
  }
  Sequence sequence = text_.unread(cache);
  if (scores_prompt()) sequence.outputs = sequence.size();
  batch.push_back(sequence);
}

void DecodeTask::receive(Context& context, Tensor rows) {
  for (int row = 0; row < rows.rows; ++row) {
    buffers_->next.read(model_.backend(), context, rows.slice_rows(row, 1));
    if (scores_prompt()) {
      report_token(job_.prompt[scored_++]);
      continue;
    }
    if (text_.generated() == 0) began_ = std::chrono::steady_clock::now();
    if (!text_.finished()) pick_token();
    has_report_ = true;
  }
}

void DecodeTask::pick_token() {
  const Distribution& next = buffers_->next;
  buffers_->scores = next.logits;
  apply_rules(job_.settings, text_.history(), text_.generated(), buffers_->scores);
  const int id = buffers_->sampler.pick(buffers_->scores);
  report_.text += text_.append(id, next.logits[id] - next.log_total);
  report_token(id);
}

void DecodeTask::report_token(int id) {
  if (!scoring_.top) return;
  const Distribution& next = buffers_->next;
  ScoredToken token{id, next.logits[id] - next.log_total};
  find_best(next.logits, *scoring_.top, buffers_->best);
  token.best.reserve(buffers_->best.size());
  for (const int other : buffers_->best)
    token.best.emplace_back(other, next.logits[other] - next.log_total);
  report_.tokens.push_back(std::move(token));
}

std::optional<Report> DecodeTask::report() {
  if (!std::exchange(has_report_, false)) return std::nullopt;
  report_.last = text_.finished();
  if (report_.last) buffers_.reset();
  return std::exchange(report_, {});
}

}  // namespace clearhead
