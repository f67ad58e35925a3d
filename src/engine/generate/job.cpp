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
}

int Continuation::forgotten(int tokens) const {
  return round_up(std::max(tokens - spec_->context, 0), ceil_div(spec_->context, 2));
}

int Continuation::positions() const {
  return result_.prompt_tokens +
         std::max(std::min(limit_ - 1, spec_->context - result_.prompt_tokens), 0);
}

bool Continuation::starts_afresh() const {
  const auto tokens = static_cast<int>(history_.size());
  // Without a mask, each new token changes all those before it.
  return !spec_->stack.causal || forgotten(tokens) != forgotten(tokens - 1);
}

int Continuation::pending(const KvCache& cache) const {
  const auto tokens = static_cast<int>(history_.size());
  return tokens - forgotten(tokens) - (starts_afresh() ? 0 : cache.length());
}

Sequence Continuation::unread(KvCache& cache) const {
  if (starts_afresh()) cache.set_length(0);
  return {.ids = std::span(history_).last(pending(cache)),
          .outputs = 1,
          .cache = &cache,
          .probes = job_->probes,
          .source = job_->source};
}

std::string Continuation::append(int id, float logprob) {
  history_.push_back(id);
  result_.ids.push_back(id);
  result_.logprobs.push_back(logprob);

  const GenerationSettings& settings = job_->settings;
  const TextPipeline* tokenizer = job_->tokenizer;
  const bool ended = settings.stop_at_end_token && std::ranges::count(settings.end_tokens, id) > 0;
  const bool shown = tokenizer != nullptr && !ended && !tokenizer->is_special(id);
  std::string text =
      stream_.push(shown ? tokenizer->bytes(id, std::exchange(at_start_, false)) : "");
  const bool forced = !settings.forced_last.empty() && generated() == settings.max_tokens;
  if ((ended && !forced) || stream_.stopped()) result_.finish_reason = FinishReason::stop;
  if (finished()) text += stream_.flush();
  result_.text += text;
  return text;
}

}  // namespace clearhead
