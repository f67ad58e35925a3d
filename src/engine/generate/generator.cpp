#include "generate/generator.h"

#include <algorithm>

#include "generate/beam_search.h"
#include "generate/logprobs.h"
#include "generate/rules.h"
#include "generate/sampler.h"

namespace clearhead {

Generation generate_tokens(const Transformer& model, const GenerationJob& job, KvCache& cache) {
  constexpr int kReservedTokens = 1024;  // Past these the cache grows as it is needed.
  model.check(job.prompt);
  const int prompt_tokens = static_cast<int>(job.prompt.size());
  const int room = model.spec().context - prompt_tokens;
  const int limit =
      job.settings.slide ? job.settings.max_tokens : std::min(job.settings.max_tokens, room);
  if (job.settings.beams.count > 1 && limit > 0) return search_beams(model, job, limit, cache);

  Context context(model.backend());
  cache.reserve(prompt_tokens + std::clamp(std::min(limit - 1, room), 0, kReservedTokens));
  Continuation text(model.spec(), job, limit);
  Distribution next;
  std::vector<float> scores;
  Sampler sampler(job.settings.sampling);
  while (!text.finished()) {
    const Sequence unread = text.unread(cache);
    model.run(context, {&unread, 1}, [&](const Transformer::Outputs& outputs) {
      next.compute(model, context, outputs.vectors);
    });
    scores = next.logits;
    apply_rules(job.settings, text.history(), text.generated(), scores);
    const int id = sampler.pick(scores);
    const std::string certain = text.append(id, next.logits[id] - next.log_total);
    if (job.on_text && !job.on_text(certain)) text.cancel();
  }
  return text.result();
}

}  // namespace clearhead
