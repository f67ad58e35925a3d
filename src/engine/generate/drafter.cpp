#include "generate/drafter.h"

#include <algorithm>
#include <cmath>

#include "generate/rules.h"

namespace clearhead {
namespace {

/// A further row costs a step about a fifth more, so a guess must be clearly likelier than that.
constexpr float kWorthReading = 0.35F;
/// The draft model's own step costs as much again.
constexpr float kWorthAsking = 0.5F;
/// Of a long prompt, in one step, so that a server's other requests are not held up.
constexpr int kCatchUpTokens = 256;

struct Repeat {
  int length = 0;
  std::span<const int> rest = {};  ///< What followed it.
};

/// The longest run in `text` that also ends `history`, and of equals the latest.
Repeat find_repeat(std::span<const int> text, std::span<const int> history) {
  constexpr int kLongest = 4 * Odds::kKinds;
  Repeat best;
  for (auto end = std::ssize(text) - 1; end > 0 && best.length < kLongest; --end) {
    const auto most = std::min<std::ptrdiff_t>({end, std::ssize(history), kLongest});
    int length = 0;
    while (length < most && text[end - 1 - length] == history[history.size() - 1 - length])
      ++length;
    if (length > best.length) best = {length, text.subspan(end)};
  }
  return best;
}

}  // namespace

Drafter::Drafter(const GenerationJob& job, std::span<const int> source)
    : job_(job),
      source_(source),
      lookups_({0.15F, 0.3F, 0.45F, 0.6F, 0.7F, 0.75F, 0.8F, 0.9F}),
      proposals_({0.3F, 0.4F, 0.5F, 0.6F, 0.7F, 0.75F, 0.8F, 0.95F}) {
  guesses_.reserve(kMostTokens + 1);
  if (const std::optional<Transformer>& model = job.drafting->model) {
    model_.emplace(Model{Context(model->backend()), model->make_cache(Retain::window),
                         Sampler(job.settings.sampling)});
  }
}

bool Drafter::add(int id, Odds& odds, int kind, int most) {
  const float chance = odds.of(kind) * (guesses_.empty() ? 1 : guesses_.back().chance);
  guesses_.push_back({id, &odds, kind, chance});
  return chance >= kWorthReading && std::ssize(guesses_) < most;
}

void Drafter::guess(const Continuation& text, const Sampler& sampler, int most,
                    std::vector<int>& ids) {
  guesses_.clear();
  observed_ = 0;
  look_up(text.history(), most);
  constexpr float kSure = 0.75F;
  if (model_ && (guesses_.empty() || guesses_[0].chance < kSure)) ask_model(text, sampler, most);
  for (const Guess& each : guesses_) {
    if (each.chance >= kWorthReading) ids.push_back(each.id);
  }
}

void Drafter::look_up(std::span<const int> history, int most) {
  const Repeat own = find_repeat(history, history);
  const Repeat quoted = find_repeat(source_, history);
  const Repeat& match = quoted.length > own.length ? quoted : own;
  // A match that reaches the end of the text is a loop, and goes round again.
  const size_t available = &match == &own ? kMostTokens : match.rest.size();
  for (size_t i = 0; match.length > 0 && i < available; ++i) {
    const int kind = std::min(match.length + static_cast<int>(i), Odds::kKinds) - 1;
    if (!add(match.rest[i % match.rest.size()], lookups_, kind, most)) return;
  }
}

bool Drafter::catch_up() {
  const Transformer& model = *job_.drafting->model;
  Model& own = *model_;
  const std::span<const int> unread = std::span(own.read).subspan(own.cache.length());
  const bool finishes = unread.size() <= kCatchUpTokens;
  const Sequence sequence{.ids = finishes ? unread : unread.first(kCatchUpTokens),
                          .outputs = finishes ? 1 : 0,
                          .cache = &own.cache};
  model.run(own.context, {&sequence, 1}, [&](const Transformer::Outputs& outputs) {
    own.next.compute(model, own.context, outputs.vectors);
  });
  return finishes;
}

void Drafter::ask_model(const Continuation& text, const Sampler& sampler, int most) {
  const Spec& spec = job_.drafting->model->spec();
  const std::vector<int>& history = text.history();
  const auto size = static_cast<int>(history.size());
  Model& own = *model_;
  own.rest = std::max(own.rest - 1, 0);
  if (own.rest > 0 || size + most > spec.context || std::ranges::max(history) >= spec.vocab) return;
  const auto same = std::ranges::mismatch(own.read, history).in2 - history.begin();
  own.cache.set_length(own.cache.reusable(std::min(static_cast<int>(same), size - 1), size));
  own.read = history;
  if (!catch_up()) return;

  guesses_.clear();
  // With the same random numbers, two models that nearly agree draw the same token.
  own.sampler.follow(sampler);
  for (int generated = text.generated();; ++generated) {
    own.scores = own.next.logits;
    own.scores.resize(text.vocab(), kMasked);
    apply_rules(job_.settings, own.read, generated, own.scores);
    const int id = own.sampler.pick(own.scores);
    if (id >= spec.vocab) return;
    const float probability = std::exp(own.next.logits[id] - own.next.log_total);
    const int kind = std::min(static_cast<int>(probability * Odds::kKinds), Odds::kKinds - 1);
    if (!add(id, proposals_, kind, most) || guesses_.back().chance < kWorthAsking) return;
    own.read.push_back(id);
    catch_up();
  }
}

void Drafter::observe(int id) {
  if (observed_ >= guesses_.size()) return;
  const Guess& guess = guesses_[observed_];
  const bool was_right = guess.id == id;
  guess.odds->learn(guess.kind, was_right);
  if (model_ && guess.odds == &proposals_ && observed_ == 0) {
    constexpr int kPatience = 3;
    model_->misses = was_right ? 0 : model_->misses + 1;
    model_->rest = 1 << std::clamp(model_->misses - kPatience, 0, 6);
  }
  observed_ = was_right ? observed_ + 1 : guesses_.size();
}

}  // namespace clearhead
