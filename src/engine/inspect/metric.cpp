#include "inspect/metric.h"

#include <numeric>

namespace clearhead {

Metric::Metric(const Transformer& model, int answer, std::optional<int> foil)
    : model_(&model), direction_(model.spec().width) {
  const Backend& backend = model.backend();
  const LinearWeights& head = model.weights().head.output;
  const Buffer memory = backend.allocate(sizeof(float) * direction_.size());
  const Tensor row = Tensor::dense(reinterpret_cast<float*>(memory.get()), 1, model.spec().width);
  const auto include = [&](int id, double sign) {
    backend.lookup(head.matrix, {&id, 1}, row);
    const std::vector<float> weights = to_host(backend, row.data, row.cols);
    for (size_t i = 0; i < weights.size(); ++i)
      direction_[i] += sign * model.spec().head.scale * weights[i];
    if (head.bias != nullptr) offset_ += sign * to_host(backend, head.bias + id, 1)[0];
  };
  include(answer, 1);
  if (foil) include(*foil, -1);
}

float Metric::of(Context& context, Tensor vector) const {
  const ArenaScope scope(context.arena);
  return of_head_input(model_->head_input(context, vector));
}

float Metric::of_head_input(Tensor input) const {
  const std::vector<float> values = to_host(model_->backend(), input.data, input.cols);
  return static_cast<float>(
      std::inner_product(direction_.begin(), direction_.end(), values.begin(), offset_));
}

}  // namespace clearhead
