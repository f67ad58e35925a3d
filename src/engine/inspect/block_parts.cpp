#include "inspect/block_parts.h"

#include "model/weight_list.h"
#include "ops/reference.h"

namespace clearhead {

const BlockWeights& block_weights(const LoadedModel& model, const StackSpec& stack, int layer) {
  return model.transformer.weights().of(stack).blocks[layer];
}

std::vector<float> weight_rows(const LoadedModel& model, const Matrix& matrix,
                               std::span<const int> outputs) {
  return rows_to_host(model.transformer.backend(), matrix, outputs);
}

std::vector<float> apply_gain(const LoadedModel& model, const NormWeights& norm,
                              std::span<const float> normalized) {
  const Backend& backend = model.transformer.backend();
  const Spec& spec = model.spec();
  const std::vector<float> gain = effective_gain(backend, spec.norm, norm, spec.width);
  std::vector<float> normed = to_host(backend, norm.bias, spec.width);
  for (size_t i = 0; i < normed.size(); ++i) normed[i] += normalized[i] * gain[i];
  return normed;
}

std::vector<float> activate(Activation activation, std::vector<float> values) {
  const Tensor row = Tensor::dense(values.data(), 1, static_cast<int>(values.size()));
  make_reference_backend()->elementwise(row, {.activation = activation}, row);
  return values;
}

}  // namespace clearhead
