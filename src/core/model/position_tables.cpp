#include "model/position_tables.h"

#include "model/positions.h"

namespace clearhead {

PositionTables::PositionTables(const Operations& operations, Context& context, Batch batch,
                               const PositionSpec& spec, const StackSpec& stack,
                               const StackWeights& weights)
    : context_(context) {
  context.cos_sin.clear();
  for (const LayerSpec& layer : stack.layers) {
    const RotarySpec& rotary = layer.attention.rotary;
    if (rotary && !cos_sin(rotary)) add_cos_sin(operations.backend(), batch, rotary);
  }
  if (spec.buckets == 0) return;
  context.buckets.clear();
  for (int distance = -spec.reach; distance <= spec.reach; ++distance) {
    context.buckets.push_back(distance_bucket(spec, stack.causal, distance));
  }
  distance_bias_ = operations.lookup(weights.distance_bias, context.buckets);
}

Tensor PositionTables::cos_sin(const RotarySpec& rotary) const {
  for (const auto& [spec, table] : context_.cos_sin) {
    if (*spec == rotary) return table;
  }
  return {};
}

void PositionTables::add_cos_sin(const Backend& backend, Batch batch, const RotarySpec& rotary) {
  const Tensor table = context_.arena.tensor(static_cast<int>(context_.positions.size()),
                                             2 * static_cast<int>(rotary.frequencies.size()));
  context_.host_cos_sin.resize(static_cast<size_t>(table.rows) * table.cols);
  const Tensor host = Tensor::dense(context_.host_cos_sin.data(), table.rows, table.cols);
  for (size_t i = 0; i < batch.size(); ++i) {
    const AttentionSpan& span = context_.spans[i];
    frequencies_at(rotary, span.keys + batch[i].later, context_.frequencies);
    for (int row = span.first_row; row < span.first_row + span.rows; ++row)
      write_cos_sin(context_.positions[row], context_.frequencies, rotary.scale, host.row(row));
  }
  backend.copy(host, table);
  context_.cos_sin.emplace_back(&rotary, table);
}

}  // namespace clearhead
