#include "generate/generator.h"

#include <algorithm>

#include "generate/beam_search.h"
#include "generate/decode_task.h"
#include "generate/running_batch.h"

namespace clearhead {

Generation generate_tokens(const Transformer& model, const GenerationJob& job, KvCache& cache) {
  constexpr int kReservedTokens = 1024;  // Past these the cache grows as it is needed.
  model.check(job.prompt);
  const Continuation start(model.spec(), job);
  if (start.finished()) return start.result();
  const auto goes_on = [&](std::string_view text) { return !job.on_text || job.on_text(text); };

  if (job.settings.beams.count > 1) {
    BeamSearch search(model, job);
    RunningBatch::run_alone(model, search, cache,
                            [&](const Report& report) { return report.last || goes_on(""); });
    Generation best = search.result();
    goes_on(best.text);
    return best;
  }

  cache.reserve(std::min(start.positions(), static_cast<int>(job.prompt.size()) + kReservedTokens));
  DecodeTask task(model, job, {}, {});
  RunningBatch::run_alone(model, task, cache, [](const Report& /*report*/) { return true; });
  return task.result();
}

Input own_target(const Model& model, const Input& source, bool truncate, const Edits& edits) {
  if (loaded(model).spec().head.kind != HeadKind::next_token) return std::vector<int>{};
  Generation written = model.generate(source, {.seed = 0, .truncate = truncate, .edits = edits});
  if (!written.ids.empty()) written.ids.pop_back();
  return written.ids;
}

}  // namespace clearhead
