#include "loaded/distribution.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"

namespace clearhead {

void Distribution::compute(const Transformer& model, Context& context, Tensor vector) {
  const ArenaScope scope(context.arena);
  read(model.backend(), context, model.logits(context, vector));
}

void Distribution::read(const Backend& backend, Context& context, Tensor scores) {
  const ArenaScope scope(context.arena);
  const Tensor total = context.arena.tensor(1, 1);
  backend.log_sum_exp(scores, total);
  logits.resize(scores.cols);
  backend.copy(scores, Tensor::dense(logits.data(), 1, scores.cols));
  backend.copy(total, Tensor::dense(&log_total, 1, 1));
  require_finite(log_total);
}

void find_best(std::span<const float> scores, int count, std::vector<int>& ids) {
  const auto better = better_by(scores);
  ids.resize(std::min(static_cast<size_t>(count), scores.size()));
  if (ids.empty()) return;
  // A heap of the best so far, worst on top: most of the vocabulary costs one comparison.
  std::iota(ids.begin(), ids.end(), 0);
  std::ranges::make_heap(ids, better);
  float worst = scores[ids.front()];
  for (size_t id = ids.size(); id < scores.size(); ++id) {
    if (scores[id] <= worst) continue;
    std::ranges::pop_heap(ids, better);
    ids.back() = static_cast<int>(id);
    std::ranges::push_heap(ids, better);
    worst = scores[ids.front()];
  }
  std::ranges::sort(ids, better);
}

}  // namespace clearhead
