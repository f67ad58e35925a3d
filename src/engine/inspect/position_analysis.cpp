#include "inspect/position_analysis.h"

#include "model/positions.h"

namespace clearhead {
namespace {

Array table_rows(const Transformer& model, const Matrix& table, const std::vector<int>& rows) {
  return Array({rows.size(), static_cast<size_t>(table.inputs)},
               rows_to_host(model.backend(), table, rows));
}

}  // namespace

Array position_vectors(const LoadedModel& model, std::vector<int> positions) {
  for (int& position : positions) position += model.spec().positions.offset;
  const StackWeights& weights = model.transformer.weights().of(model.spec().reader());
  return table_rows(model.transformer, weights.positions, positions);
}

Array distance_biases(const LoadedModel& model, const StackSpec& stack,
                      std::vector<int> distances) {
  for (int& distance : distances)
    distance = distance_bucket(model.spec().positions, stack.causal, distance);
  return table_rows(model.transformer, model.transformer.weights().of(stack).distance_bias,
                    distances);
}

Array read_with(const LoadedModel& model, const std::vector<int>& ids, bool positions, bool mask) {
  Spec spec = model.spec();
  if (!positions) spec.positions = {};
  StackSpec& reader = spec.encoder ? *spec.encoder : spec.stack;
  reader.causal = reader.causal && mask;
  for (LayerSpec& layer : reader.layers) {
    if (!positions) layer.attention.rotary = {};
    if (!mask) layer.attention.window = 0;
  }
  const Transformer changed = model.transformer.with_spec(std::move(spec));
  Array vectors({ids.size(), static_cast<size_t>(model.spec().width)});
  Context context(changed.backend());
  const Sequence text{.ids = ids, .outputs = static_cast<int>(ids.size())};
  changed.run(changed.spec().reader(), context, {&text, 1}, [&](const Transformer::Outputs& found) {
    changed.backend().copy(found.vectors,
                           Tensor::dense(vectors.data(), found.vectors.rows, found.vectors.cols));
  });
  return vectors;
}

}  // namespace clearhead
