#include "generate/rules.h"

#include <algorithm>
#include <limits>

namespace clearhead {
namespace {

constexpr float kNever = -std::numeric_limits<float>::infinity();

void penalise_repeats(float penalty, std::span<const int> history, std::span<float> scores) {
  std::vector<bool> seen(scores.size());
  for (const int id : history) {
    if (!seen[id]) scores[id] = scores[id] < 0 ? scores[id] * penalty : scores[id] / penalty;
    seen[id] = true;
  }
}

void penalise_own_repeats(const GenerationSettings& settings, std::span<const int> generated,
                          std::span<float> scores) {
  std::vector<bool> seen(scores.size());
  for (const int id : generated) {
    scores[id] -= settings.frequency_penalty + (seen[id] ? 0 : settings.presence_penalty);
    seen[id] = true;
  }
}

/// Bans the last of `words` if the history ends with all the others.
void ban_completion(std::span<const int> words, std::span<const int> history,
                    std::span<float> scores) {
  const std::span<const int> start = words.first(words.size() - 1);
  if (start.size() <= history.size() && std::ranges::equal(start, history.last(start.size()))) {
    scores[words.back()] = kNever;
  }
}

void force(std::span<const int> ids, std::span<float> scores) {
  std::ranges::fill(scores, kNever);
  for (const int id : ids) scores[id] = 0;
}

}  // namespace

void apply_rules(const GenerationSettings& settings, std::span<const int> history, int generated,
                 std::span<float> scores) {
  for (const auto& [id, bias] : settings.biases) scores[id] += bias;
  if (settings.repetition_penalty != 1) {
    penalise_repeats(settings.repetition_penalty, history, scores);
  }
  if (settings.presence_penalty != 0 || settings.frequency_penalty != 0) {
    penalise_own_repeats(settings, history.last(generated), scores);
  }
  const auto ngram = static_cast<size_t>(settings.no_repeat_ngram);
  for (size_t at = 0; ngram > 0 && at + ngram <= history.size(); ++at) {
    ban_completion(history.subspan(at, ngram), history, scores);
  }
  for (const std::vector<int>& words : settings.banned) ban_completion(words, history, scores);
  if (generated < settings.min_tokens) {
    for (const int id : settings.end_tokens) scores[id] = kNever;
  }
  if (settings.forced_first && history.size() == 1) force({&*settings.forced_first, 1}, scores);
  if (!settings.forced_last.empty() && generated + 1 == settings.max_tokens) {
    force(settings.forced_last, scores);
  }
}

}  // namespace clearhead
