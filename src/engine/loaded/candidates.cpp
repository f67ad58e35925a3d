// Where a prediction is read, and its likeliest tokens.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "loaded/loaded_model.h"

namespace clearhead {

std::vector<int> LoadedModel::masked_positions(const Prompt& prompt,
                                               std::vector<int> chosen) const {
  for (int& position : chosen) position = resolve_position(position, prompt.size());
  if (!chosen.empty()) return chosen;
  const std::optional<int> mask =
      tokenizer.get() != nullptr ? require_tokenizer().special("mask_token") : std::nullopt;
  if (!mask)
    fail(ErrorKind::invalid_argument, "{} names no mask token; give a `position`",
         info.origin.model);
  for (int i = 0; i < prompt.size(); ++i) {
    if (prompt.ids[i] == *mask) chosen.push_back(i);
  }
  if (chosen.empty()) {
    fail(ErrorKind::invalid_argument,
         "{0} fills in masks, but the text has no {1}; try \"Paris is the {1} of France.\"",
         info.origin.model, label(*mask));
  }
  return chosen;
}

void LoadedModel::warn(const std::string& message) const {
  if (on_warning) on_warning(message);
}

Candidate LoadedModel::candidate(const Distribution& distribution, int id) const {
  return {id, spec().head.labels.empty() ? label(id) : spec().head.labels[id],
          std::exp(distribution.logits[id] - distribution.log_total)};
}

std::vector<Candidate> LoadedModel::likeliest(const Distribution& distribution, int top) const {
  std::vector<int> best;
  find_best(distribution.logits, top, best);
  std::vector<Candidate> candidates(best.size());
  std::ranges::transform(best, candidates.begin(),
                         [&](int id) { return candidate(distribution, id); });
  return candidates;
}

std::vector<std::vector<Candidate>> LoadedModel::likeliest(Array logits, int top) const {
  const Backend& backend = transformer.backend();
  const auto cols = static_cast<int>(logits.shape()[1]);
  Context context(backend);
  const Tensor scores = context.arena.tensor(1, cols);
  Distribution distribution;
  std::vector<std::vector<Candidate>> rows;
  for (size_t row = 0; row < logits.shape()[0]; ++row) {
    const ArenaScope scope(context.arena);
    backend.copy(Tensor::dense(logits.data() + row * cols, 1, cols), scores);
    distribution.read(backend, context, scores);
    rows.push_back(likeliest(distribution, top));
  }
  return rows;
}

}  // namespace clearhead
