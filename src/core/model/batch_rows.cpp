#include "model/batch_rows.h"

namespace clearhead {

BatchRows::BatchRows(const PositionSpec& positions, Context& context, Batch batch)
    : context_(context), all_(batch), joined_(forked() ? 0 : batch.size()) {
  context.ids.clear();
  context.positions.clear();
  context.types.clear();
  context.spans.clear();
  for (const Sequence& sequence : batch) {
    int past = sequence.fork != nullptr ? sequence.fork->position : 0;
    if (sequence.cache != nullptr) past = sequence.cache->length();
    context.spans.push_back({.first_row = size(),
                             .rows = sequence.size(),
                             .first_position = past,
                             .keys = past + sequence.size()});

    int position = positions.offset + past;
    for (const int id : sequence.ids) {
      context.ids.push_back(id);
      context.positions.push_back(id == positions.padding_token ? positions.offset - 1
                                                                : position++);
    }
    context.types.insert(context.types.end(), sequence.types.begin(), sequence.types.end());
    context.types.resize(context.ids.size());
    wanted_ += sequence.outputs;
  }
}

const Fork* BatchRows::join(int layer, bool after_attention) {
  const Fork* fork = joined_ < all_.size() ? all_[joined_].fork : nullptr;
  if (fork == nullptr || fork->layer != layer || (fork->z && !after_attention)) return nullptr;
  ++joined_;
  return fork;
}

Tensor BatchRows::wanted(const Backend& backend, Tensor x) const {
  if (x.rows == wanted_) return x;
  const Tensor out = context_.arena.tensor(wanted_, x.cols);
  int row = 0;
  for (size_t i = 0; i < joined_; ++i) {
    const AttentionSpan& span = context_.spans[i];
    const int count = all_[i].outputs;
    backend.copy(x.slice_rows(span.first_row + span.rows - count, count),
                 out.slice_rows(row, count));
    row += count;
  }
  return out;
}

}  // namespace clearhead
