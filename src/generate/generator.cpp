#include "generate/generator.h"

#include <algorithm>

#include "generate/logprobs.h"
#include "generate/rules.h"
#include "generate/sampler.h"
#include "generate/text_stream.h"

namespace clearhead {

Generation generate_tokens(const Transformer& model, const GenerationJob& job) {
  constexpr int kReservedTokens = 1024;  // Past these the cache grows as it is needed.
  const GenerationSettings& settings = job.settings;
  model.check(job.prompt);
  Generation result{.prompt_tokens = static_cast<int>(job.prompt.size())};
  if (settings.sampling.temperature > 0) result.seed = settings.sampling.seed;
  const int limit = std::min(settings.max_tokens, model.spec().context - result.prompt_tokens);

  Context context(model.backend());
  KvCache cache = model.make_cache();
  cache.reserve(result.prompt_tokens + std::clamp(limit - 1, 0, kReservedTokens));
  std::vector<int> history(job.prompt.begin(), job.prompt.end());
  Distribution next;
  std::vector<float> scores;
  Sampler sampler(settings.sampling);
  TextStream stream(settings.stop_strings);

  for (int generated = 0; generated < limit; ++generated) {
    const Sequence unseen{
        .ids = std::span(history).subspan(cache.length()), .outputs = 1, .cache = &cache};
    model.run(context, {&unseen, 1}, [&](const Transformer::Outputs& outputs) {
      next.compute(model, context, outputs.vectors);
    });
    scores = next.logits;
    apply_rules(settings, history, generated, scores);
    const int id = sampler.pick(scores);
    history.push_back(id);
    result.ids.push_back(id);
    result.logprobs.push_back(next.logits[id] - next.log_total);

    const bool ended =
        settings.stop_at_end_token && std::ranges::count(settings.end_tokens, id) > 0;
    const bool shown = job.tokenizer != nullptr && !ended && !job.tokenizer->is_special(id);
    std::string text = stream.push(shown ? job.tokenizer->bytes(id, false) : "");
    if (ended || generated + 1 == limit) text += stream.flush();
    result.text += text;
    const bool cancelled = job.on_text && !job.on_text(text);
    if (ended || stream.stopped() || cancelled) {
      result.finish_reason = FinishReason::stop;
      break;
    }
  }
  return result;
}

}  // namespace clearhead
