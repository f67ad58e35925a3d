#include "generate/decode_task.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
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
    if (job_.drafting != nullptr && job_.drafting->looks_up) {
      buffers_->drafter.emplace(job_, source_.empty() ? job_.source_ids : source_);
      buffers_->step.reserve(1 + Drafter::kMostTokens);
    }
    if (const GenerationSettings& settings = job_.settings; settings.grammar) {
      buffers_->constraint.emplace(
          *settings.grammar, *settings.trie,
          settings.stop_at_end_token ? settings.end_tokens : std::vector<int>());
    }
    if (!source_.empty()) {
      job_.source = &buffers_->source.emplace(
          model_.read_source(context, {.ids = source_, .probes = job_.probes}));
    }
  }
  Sequence sequence = text_.unread(cache);
  if (scores_prompt()) sequence.outputs = sequence.size();
  step_is_over_ = false;
  drafted_cache_ = nullptr;
  if (buffers_->drafter && text_.generated() > 0 && sequence.size() == 1) add_drafts(sequence);
  batch.push_back(sequence);
}

void DecodeTask::add_drafts(Sequence& sequence) {
  const int most =
      std::min({std::exchange(allowed_drafts_, 0), text_.room_for_drafts(), Drafter::kMostTokens});
  if (most == 0) return;
  std::vector<int>& step = buffers_->step;
  step.assign(1, sequence.ids[0]);
  buffers_->drafter->guess(text_, buffers_->sampler, most, step);
  sequence.ids = step;
  sequence.outputs = sequence.size();
  text_.count_drafts(sequence.size() - 1, 0);
  drafted_cache_ = sequence.cache;
  checked_ = 0;
}

void DecodeTask::check_draft() {
  const std::vector<int>& step = buffers_->step;
  const std::vector<int>& history = text_.history();
  buffers_->drafter->observe(history.back());
  const bool was_right = ++checked_ < step.size() && step[checked_] == history.back();
  text_.count_drafts(0, was_right ? 1 : 0);
  step_is_over_ = !was_right || text_.finished();
  // What the model read of any further guesses is forgotten.
  drafted_cache_->set_length(static_cast<int>(history.size()) - 1);
}

bool DecodeTask::read_logits(Context& context, Tensor row) {
  try {
    buffers_->next.read(model_.backend(), context, row);
    return true;
  } catch (const Error&) {
    if (drafted_cache_ == nullptr || buffers_->step.size() == 1) throw;
  }
  // A guess that overflows spoils the rows before it too, since 0 · ∞ is not 0.
  drafted_cache_->set_length(static_cast<int>(text_.history().size()) - 1);
  buffers_->drafter.reset();
  step_is_over_ = true;
  return false;
}

void DecodeTask::receive(Context& context, Tensor rows) {
  for (int row = 0; row < rows.rows && !step_is_over_; ++row) {
    if (!read_logits(context, rows.slice_rows(row, 1))) return;
    if (scores_prompt()) {
      report_token(job_.prompt[scored_++]);
      continue;
    }
    if (text_.generated() == 0) began_ = std::chrono::steady_clock::now();
    has_report_ = true;
    awaits_sampling_ = !text_.finished();
    // The next row's logits count only if this token is the guess.
    if (drafted_cache_ != nullptr && checked_ + 1 < buffers_->step.size()) sample();
  }
}

void DecodeTask::sample() {
  if (!std::exchange(awaits_sampling_, false)) return;
  pick_token();
  if (drafted_cache_ != nullptr) check_draft();
}

void DecodeTask::keep_to_grammar(grammar::Constraint& constraint) {
  std::vector<float>& scores = buffers_->scores;
  const auto has_choice = [&] {
    constraint.mask(scores);
    return std::ranges::any_of(scores, [](float score) { return score > kMasked; });
  };
  if (has_choice()) return;
  scores = buffers_->next.logits;  // The grammar outranks bans, such as that of repeated n-grams.
  if (has_choice()) return;
  fail(ErrorKind::invalid_argument,
       "this model has no token for what the schema needs after {}; use one whose tokenizer can "
       "spell any text",
       quote(text_.result().text));
}

void DecodeTask::pick_token() {
  const Distribution& next = buffers_->next;
  buffers_->scores = next.logits;
  apply_rules(job_.settings, text_.history(), text_.generated(), buffers_->scores);
  std::optional<grammar::Constraint>& constraint = buffers_->constraint;
  // A forced first token, such as BART's <s>, is no part of the text.
  const bool is_free = !constraint || (job_.settings.forced_first && text_.history().size() == 1);
  if (!is_free) keep_to_grammar(*constraint);
  const int id = buffers_->sampler.pick(buffers_->scores);
  if (!is_free) constraint->advance(id);
  const std::string piece =
      text_.append(id, next.logits[id] - next.log_total, !is_free && constraint->is_finished());
  report_.text += piece;
  report_token(id);
  if (job_.on_text && !job_.on_text(piece)) text_.cancel();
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
