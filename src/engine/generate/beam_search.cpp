#include "generate/beam_search.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "generate/rules.h"
#include "generate/sampler.h"

namespace clearhead {
namespace {

void renormalize(std::span<float> logprobs) {
  const float largest = std::ranges::max(logprobs);
  double sum = 0;
  for (const float logprob : logprobs) sum += std::exp(logprob - largest);
  for (float& logprob : logprobs) logprob -= largest + static_cast<float>(std::log(sum));
}

}  // namespace

BeamSearch::BeamSearch(const Transformer& model, const GenerationJob& job)
    : model_(model),
      job_(job),
      settings_(job.settings.beams),
      // Enough that a full set of beams goes on even if each could end here in every way.
      kept_(std::max<size_t>(2, 1 + job.settings.end_tokens.size()) * settings_.count),
      running_{{Continuation(model.spec(), job)}} {}

Generation BeamSearch::result() const {
  if (worth_going_on()) {
    Continuation best = running_[0].text;
    best.cancel();
    return best.result();
  }
  if (finished_.empty())
    fail(ErrorKind::invalid_argument, "the generation settings ban every token");
  return finished_[0].text.result();
}

Task::Needs BeamSearch::needs() const {
  return {.stack = &model_.spec().stack,
          .positions = running_[0].text.positions(),
          .cuts = Cuts::nowhere,
          .logits = true};
}

int BeamSearch::pending(const KvCache& cache) const {
  return running_[0].text.pending(caches_.empty() ? cache : caches_[0]);
}

void BeamSearch::next_sequences(Context& /*context*/, KvCache& cache,
                                std::vector<Sequence>& batch) {
  if (running_[0].text.generated() == 0) return batch.push_back(running_[0].text.unread(cache));
  if (!caches_.empty()) follow_parents();
  while (caches_.size() < running_.size())
    caches_.emplace_back(model_.make_cache(Retain::window)).copy_from(cache, 0);
  for (size_t i = 0; i < running_.size(); ++i) batch.push_back(running_[i].text.unread(caches_[i]));
}

void BeamSearch::receive(Context& context, Tensor rows) {
  next_.read(model_.backend(), context, rows);
  add_extensions(received_++);
  if (received_ < running_.size()) return;
  advance();
  received_ = 0;
  has_report_ = true;
}

std::optional<Report> BeamSearch::report() {
  if (!std::exchange(has_report_, false)) return std::nullopt;
  return Report{.last = !worth_going_on()};
}

void BeamSearch::add_extensions(size_t beam) {
  const Continuation& text = running_[beam].text;
  for (float& logit : next_.logits) logit -= next_.log_total;
  scores_ = next_.logits;
  apply_rules(job_.settings, text.history(), text.generated(), scores_);
  if (settings_.renormalize) renormalize(scores_);
  find_best(scores_, static_cast<int>(kept_), best_);
  for (const int id : best_) {
    if (!std::isfinite(scores_[id])) continue;
    extensions_.push_back({beam, id, next_.logits[id], running_[beam].score + scores_[id]});
  }
}

void BeamSearch::advance() {
  std::vector<Extension> extensions = std::exchange(extensions_, {});
  std::ranges::stable_sort(extensions, std::greater(), &Extension::score);
  extensions.resize(std::min(extensions.size(), kept_));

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
void BeamSearch::follow_parents() {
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
    caches.push_back(reused ? std::move(caches_[unused]) : model_.make_cache(Retain::window));
    caches.back().copy_from(caches[heir[beam.parent]],
                            reused ? static_cast<int>(job_.prompt.size()) : 0);
  }
  caches_ = std::move(caches);
}

float BeamSearch::per_length(float score, int length) const {
  return score / static_cast<float>(std::pow(length, settings_.length_penalty));
}

bool BeamSearch::worth_going_on() const {
  using Patience = BeamSettings::Patience;
  if (running_.empty()) return false;
  if (finished_.size() < static_cast<size_t>(settings_.count)) return true;
  if (settings_.patience == Patience::none) return false;
  const bool longest = settings_.patience == Patience::full && settings_.length_penalty > 0;
  const Beam& best = running_[0];
  return per_length(best.score, longest ? best.text.limit() : best.text.generated()) >
         finished_.back().score;
}

}  // namespace clearhead
