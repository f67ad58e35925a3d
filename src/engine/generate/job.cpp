#include "generate/job.h"

#include <algorithm>
#include <utility>

namespace clearhead {

Continuation::Continuation(const Spec& spec, const GenerationJob& job)
    : spec_(&spec),
      job_(&job),
      limit_(job.settings.max_tokens),
      history_(job.prompt.begin(), job.prompt.end()),
      stream_(job.settings.stop_strings),
      at_start_(job.opens_text),
      result_{.prompt_tokens = static_cast<int>(job.prompt.size())} {
  if (!job.settings.slide) limit_ = std::min(limit_, spec.context - result_.prompt_tokens);
  if (job.settings.sampling.temperature > 0) result_.seed = job.settings.sampling.seed;
  // Cleaning up spaces would change what a grammar has allowed.
  if (job.tokenizer == nullptr || job.settings.grammar) return;
  cleaner_ = job.tokenizer->cleaner();
  // A space that the prompt's last token ends with is not in the prompt's own text.
  if (!job.opens_text && !job.prompt.empty())
    cleaner_.resume_after(job.tokenizer->bytes(job.prompt.back(), false));
}

int Continuation::forgotten(int tokens) const {
  return round_up(std::max(tokens - spec_->context, 0), ceil_div(spec_->context, 2));
}

int Continuation::positions() const {
  return result_.prompt_tokens +
         std::max(std::min(limit_ - 1, spec_->context - result_.prompt_tokens), 0);
}

int Continuation::room_for_drafts() const {
  // Later tokens must change nothing before them, and a callback must not see guesses.
  if (!spec_->stack.causal || edits_grid(job_->probes) ||
      std::ranges::any_of(job_->probes, &Probe::calls_back))
    return 0;
  const auto tokens = static_cast<int>(history_.size());
  int end = positions();
  const RotarySpec* rotary = spec_->stack.rotary_by_length();
  if (rotary != nullptr && (rotary->dynamic_factor != 0 || !rotary->is_long(tokens)))
    end = std::min(end, rotary->short_length);
  return std::max(end - tokens, 0);
}

bool Continuation::starts_afresh(const KvCache& cache) const {
  const auto tokens = static_cast<int>(history_.size());
  // Without a mask, each new token changes all those before it.
  return !spec_->stack.causal || forgotten(tokens) != forgotten(tokens - 1) ||
         cache.outgrown_by(tokens - forgotten(tokens));
}

int Continuation::pending(const KvCache& cache) const {
  const auto tokens = static_cast<int>(history_.size());
  return tokens - forgotten(tokens) - (starts_afresh(cache) ? 0 : cache.length());
}

Sequence Continuation::unread(KvCache& cache) const {
  if (starts_afresh(cache)) cache.set_length(0);
  return {.ids = std::span(history_).last(pending(cache)),
          .outputs = 1,
          .cache = &cache,
          .probes = job_->probes,
          .source = job_->source};
}

std::string Continuation::write(int id, bool shown) {
  const std::string bytes = job_->tokenizer->bytes(id, at_start_);
  if (!shown) return stream_.push_hidden(bytes);
  // After hidden tokens, stop strings still see the space that a text's first token goes without.
  std::string text;
  if (std::exchange(at_start_, false) && generated() > 1) {
    const std::string inside = job_->tokenizer->bytes(id, false);
    if (inside == " " + bytes) text = stream_.push_hidden(" ");
  }
  return text + stream_.push(bytes);
}

std::string Continuation::append(int id, float logprob, bool is_last) {
  history_.push_back(id);
  result_.ids.push_back(id);
  result_.logprobs.push_back(logprob);

  const GenerationSettings& settings = job_->settings;
  const bool ended = settings.stop_at_end_token && std::ranges::count(settings.end_tokens, id) > 0;
  std::string text;
  if (job_->tokenizer != nullptr) {
    const bool is_wanted =
        settings.show_special || std::ranges::count(settings.shown_tokens, id) > 0;
    text = write(id, is_wanted || !(ended || job_->tokenizer->is_special(id)));
  }
  const bool forced = !settings.forced_last.empty() && generated() == settings.max_tokens;
  if ((ended && !forced) || is_last || stream_.stopped())
    result_.finish_reason = FinishReason::stop;
  text = finished() ? cleaner_.finish(text + stream_.flush()) : cleaner_.push(std::move(text));
  result_.text += text;
  return text;
}

}  // namespace clearhead
