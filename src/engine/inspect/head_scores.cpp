#include "inspect/head_scores.h"

#include <unordered_map>

namespace clearhead {

HeadScorer::HeadScorer(HookPoint pattern, HeadScores& scores) : Probe(pattern), scores_(scores) {
  std::unordered_map<int, int> last;
  for (const int id : scores.ids) {
    const auto found = last.find(id);
    earlier_.push_back(found == last.end() ? -1 : found->second);
    repeats_ += found == last.end() ? 0 : 1;
    last[id] = static_cast<int>(earlier_.size()) - 1;
  }
}

void HeadScorer::visit(const Operations& operations, const Slice& slice) {
  const Backend& backend = operations.backend();
  const size_t at = point().layer * scores_.induction.shape()[1] + slice.head;
  for (int row = 0; row < slice.values.rows; ++row) {
    const int query = slice.first_position + row;
    if (query == 0) continue;
    const std::vector<float> weights = to_host(backend, slice.values.row(row), query + 1);
    scores_.previous_token.data()[at] +=
        weights[query - 1] / static_cast<float>(earlier_.size() - 1);
    for (int copy = earlier_[query]; copy >= 0; copy = earlier_[copy]) {
      scores_.duplicate_token.data()[at] += weights[copy] / static_cast<float>(repeats_);
      scores_.induction.data()[at] += weights[copy + 1] / static_cast<float>(repeats_);
    }
  }
}

}  // namespace clearhead
