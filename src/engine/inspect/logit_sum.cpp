#include "inspect/logit_sum.h"

#include <cmath>
#include <numeric>
#include <utility>

namespace clearhead {

LogitSum::LogitSum(const Transformer& model, std::span<const int> answers,
                   std::span<const int> foils)
    : cap_(model.spec().head.cap) {
  const Backend& backend = model.backend();
  const LinearWeights& head = model.weights().head.output;
  const auto include = [&](int id, double share) {
    if (terms_.empty() || cap_ > 0) terms_.push_back({std::vector<double>(head.matrix.inputs)});
    Term& term = terms_.back();
    if (cap_ > 0) term.share = std::exchange(share, 1);
    const std::vector<float> row = rows_to_host(backend, head.matrix, {&id, 1});
    for (size_t i = 0; i < row.size(); ++i)
      term.weights[i] += share * model.spec().head.scale * row[i];
    if (head.bias != nullptr) term.bias += share * to_host(backend, head.bias + id, 1)[0];
  };
  for (const int id : answers) include(id, 1 / static_cast<double>(answers.size()));
  for (const int id : foils) include(id, -1 / static_cast<double>(foils.size()));
}

double LogitSum::Term::uncapped(std::span<const float> input) const {
  return std::inner_product(weights.begin(), weights.end(), input.begin(), bias);
}

double LogitSum::capped(double logit) const {
  return cap_ > 0 ? cap_ * std::tanh(logit / cap_) : logit;
}

float LogitSum::of_head_input(std::span<const float> input) const {
  double sum = 0;
  for (const Term& term : terms_) sum += term.share * capped(term.uncapped(input));
  return static_cast<float>(sum);
}

std::vector<double> LogitSum::combine(std::span<const float> input,
                                      FunctionRef<double(double)> factor) const {
  if (cap_ == 0) return terms_[0].weights;
  std::vector<double> sum(input.size());
  for (const Term& term : terms_) {
    const double times = term.share * factor(term.uncapped(input));
    for (size_t i = 0; i < sum.size(); ++i) sum[i] += times * term.weights[i];
  }
  return sum;
}

std::vector<double> LogitSum::gradient(std::span<const float> input) const {
  return combine(input, [&](double logit) { return 1 - std::pow(std::tanh(logit / cap_), 2); });
}

std::vector<double> LogitSum::direction(std::span<const float> input) const {
  return combine(input, [&](double logit) { return logit == 0 ? 1 : capped(logit) / logit; });
}

}  // namespace clearhead
