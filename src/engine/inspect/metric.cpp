#include "inspect/metric.h"

#include <cmath>
#include <numeric>

namespace clearhead {

Metric::Metric(const Transformer& model, int answer, std::optional<int> foil)
    : model_(&model), cap_(model.spec().head.cap) {
  const Backend& backend = model.backend();
  const LinearWeights& head = model.weights().head.output;
  const auto include = [&](int id,
                           double sign) {  // tanh is odd, so the sign may go inside the cap.
    if (terms_.empty() || cap_ > 0) terms_.push_back({std::vector<double>(model.spec().width)});
    Term& term = terms_.back();
    const std::vector<float> row = rows_to_host(backend, head.matrix, {&id, 1});
    for (size_t i = 0; i < row.size(); ++i)
      term.weights[i] += sign * model.spec().head.scale * row[i];
    if (head.bias != nullptr) term.bias += sign * to_host(backend, head.bias + id, 1)[0];
  };
  include(answer, 1);
  if (foil) include(*foil, -1);
}

double Metric::Term::uncapped(std::span<const float> input) const {
  return std::inner_product(weights.begin(), weights.end(), input.begin(), bias);
}

double Metric::capped(double logit) const {
  return cap_ > 0 ? cap_ * std::tanh(logit / cap_) : logit;
}

float Metric::of(Context& context, Tensor vector) const {
  const ArenaScope scope(context.arena);
  const Tensor input = model_->head_input(context, vector);
  return of_head_input(to_host(model_->backend(), input.data, input.cols));
}

float Metric::of_head_input(std::span<const float> input) const {
  double sum = 0;
  for (const Term& term : terms_) sum += capped(term.uncapped(input));
  return static_cast<float>(sum);
}

std::vector<double> Metric::combine(std::span<const float> input,
                                    FunctionRef<double(double)> factor) const {
  if (cap_ == 0) return terms_[0].weights;
  std::vector<double> sum(input.size());
  for (const Term& term : terms_) {
    const double times = factor(term.uncapped(input));
    for (size_t i = 0; i < sum.size(); ++i) sum[i] += times * term.weights[i];
  }
  return sum;
}

std::vector<double> Metric::gradient(std::span<const float> input) const {
  return combine(input, [&](double logit) { return 1 - std::pow(std::tanh(logit / cap_), 2); });
}

std::vector<double> Metric::direction(std::span<const float> input) const {
  return combine(input, [&](double logit) { return logit == 0 ? 1 : capped(logit) / logit; });
}

}  // namespace clearhead
