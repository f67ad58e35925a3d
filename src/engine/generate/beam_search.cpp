#include "generate/beam_search.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "generate/logprobs.h"
#include "generate/rules.h"
#include "generate/sampler.h"

namespace clearhead {
namespace {

struct Beam {
  Continuation text;
  float score = 0;    ///< The sum of its log-probabilities, after the rules.
  size_t parent = 0;  ///< Among the beams of the step before.
};

/// One way to make a beam a token longer.
struct Extension {
  size_t beam;
  int id;
  float logprob;
  float score;
};

void renormalize(std::span<float> logprobs) {
  const float largest = std::ranges::max(logprobs);
  double sum = 0;
  for (const float logprob : logprobs) sum += std::exp(logprob - largest);
  for (float& logprob : logprobs) logprob -= largest + static_cast<float>(std::log(sum));
}

class BeamSearch {
 public:
  BeamSearch(const Transformer& model, const GenerationJob& job, int limit)
      : model_(model),
        job_(job),
        settings_(job.settings.beams),
        limit_(limit),
        // Enough that a full set of beams goes on even if each could end here in every way.
        kept_(std::max<size_t>(2, 1 + job.settings.end_tokens.size()) * settings_.count),
        context_(model.backend()),
        running_{{Continuation(model.spec(), job, limit)}} {}

  Generation run(KvCache& cache) {
    advance(extensions({&cache, 1}));
    for (size_t i = 0; i < running_.size(); ++i) {
      caches_.push_back(model_.make_cache());
      caches_.back().copy_from(cache, 0);
    }
    while (worth_going_on()) {
      if (job_.on_text && !job_.on_text("")) {
        running_[0].text.cancel();
        return running_[0].text.result();
      }
      advance(extensions(caches_));
      follow_parents();
    }
    if (finished_.empty())
      fail(ErrorKind::invalid_argument, "the generation settings ban every token");
    return finished_[0].text.result();
  }

 private:
  /// Runs all beams as one batch, and returns the best ways to go on.
  std::vector<Extension> extensions(std::span<KvCache> caches) {
    std::vector<Sequence> batch;
    for (size_t i = 0; i < running_.size(); ++i)
      batch.push_back(running_[i].text.unread(caches[i]));
    const ArenaScope scope(context_.arena);
    const Tensor vectors =
        context_.arena.tensor(static_cast<int>(batch.size()), model_.spec().width);
    model_.run(context_, batch, [&](const Transformer::Outputs& outputs) {
      model_.backend().copy(outputs.vectors,
                            vectors.slice_rows(static_cast<int>(outputs.sequence), 1));
    });
    const Tensor logits = model_.logits(context_, vectors);

    std::vector<Extension> found;
    for (size_t i = 0; i < running_.size(); ++i) {
      next_.read(model_.backend(), context_, logits.slice_rows(static_cast<int>(i), 1));
      for (float& logit : next_.logits) logit -= next_.log_total;
      scores_ = next_.logits;
      apply_rules(job_.settings, running_[i].text.history(), running_[i].text.generated(), scores_);
      if (settings_.renormalize) renormalize(scores_);
      find_best(scores_, static_cast<int>(kept_), best_);
      for (const int id : best_) {
        if (std::isfinite(scores_[id]))
          found.push_back({i, id, next_.logits[id], running_[i].score + scores_[id]});
      }
    }
    std::ranges::stable_sort(found, std::greater(), &Extension::score);
    found.resize(std::min(found.size(), kept_));
    return found;
  }

  void advance(const std::vector<Extension>& extensions) {
    const auto count = static_cast<size_t>(settings_.count);
    std::vector<Beam> running;
    for (size_t rank = 0; rank < extensions.size() && running.size() < count; ++rank) {
      const Extension& extension = extensions[rank];
      Beam beam{running_[extension.beam].text, extension.score, extension.beam};
      beam.text.append(extension.id, extension.logprob);
      if (!beam.text.finished()) {
        running.push_back(std::move(beam));
      } else if (rank < count) {
        beam.score = per_length(beam.score, beam.text.generated());
        finished_.push_back(std::move(beam));
      }
    }
    running_ = std::move(running);
    std::ranges::stable_sort(finished_, std::greater(), &Beam::score);
    while (finished_.size() > count) finished_.pop_back();
  }

  /// A beam's first child inherits its cache. The others copy it into one that was left over.
  void follow_parents() {
    std::vector<KvCache> caches;
    std::vector<int> heir(caches_.size(), -1);
    std::vector<bool> spare(caches_.size(), true);
    for (const Beam& beam : running_) spare[beam.parent] = false;
    for (const Beam& beam : running_) {
      if (heir[beam.parent] < 0) {
        heir[beam.parent] = static_cast<int>(caches.size());
        caches.push_back(std::move(caches_[beam.parent]));
        continue;
      }
      const auto unused =
          static_cast<size_t>(std::find(spare.begin(), spare.end(), true) - spare.begin());
      const bool reused = unused < spare.size();
      if (reused) spare[unused] = false;
      caches.push_back(reused ? std::move(caches_[unused]) : model_.make_cache());
      caches.back().copy_from(caches[heir[beam.parent]],
                              reused ? static_cast<int>(job_.prompt.size()) : 0);
    }
    caches_ = std::move(caches);
  }

  [[nodiscard]] float per_length(float score, int length) const {
    return score / static_cast<float>(std::pow(length, settings_.length_penalty));
  }

  [[nodiscard]] bool worth_going_on() const {
    using Patience = BeamSettings::Patience;
    if (running_.empty()) return false;
    if (finished_.size() < static_cast<size_t>(settings_.count)) return true;
    if (settings_.patience == Patience::none) return false;
    const bool longest = settings_.patience == Patience::full && settings_.length_penalty > 0;
    const Beam& best = running_[0];
    return per_length(best.score, longest ? limit_ : best.text.generated()) >
           finished_.back().score;
  }

  const Transformer& model_;
  const GenerationJob& job_;
  BeamSettings settings_;
  int limit_;
  size_t kept_;
  Context context_;
  std::vector<Beam> running_;  // Best first, like finished_.
  std::vector<Beam> finished_;
  std::vector<KvCache> caches_;  // One for each running beam.
  Distribution next_;
  std::vector<float> scores_;
  std::vector<int> best_;
};

}  // namespace

Generation search_beams(const Transformer& model, const GenerationJob& job, int limit,
                        KvCache& cache) {
  Generation result = BeamSearch(model, job, limit).run(cache);
  if (job.on_text) job.on_text(result.text);
  return result;
}

}  // namespace clearhead
