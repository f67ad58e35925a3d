#include "inspect/metrics.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/system.h"
#include "inspect/logit_sum.h"

namespace clearhead {
namespace {

void multiply(std::span<float> values, double factor) {
  for (float& value : values) value *= static_cast<float>(factor);
}

class LogitDifference final : public Objective {
 public:
  explicit LogitDifference(LogitSum sum) : sum_(std::move(sum)) {}

  [[nodiscard]] bool sums_rows() const override { return false; }
  double of_vectors(const Transformer& model, Context& context, Tensor vectors) override {
    const Tensor input = model.head_input(context, vectors);
    const std::vector<float> values = to_host(model.backend(), input.data, input.cols);
    if (context.tape != nullptr) {
      const std::vector<double> exact = sum_.gradient(values);
      std::vector<float> gradient(exact.begin(), exact.end());
      model.backend().copy(Tensor::dense(gradient.data(), 1, input.cols),
                           context.tape->gradient(input));
    }
    return sum_.of_head_input(values);
  }

 private:
  LogitSum sum_;
};

/// m = Σ signᵢ · pᵢ, whose gradient is (signᵢ − m) · pᵢ.
class ProbabilityDifference final : public Objective {
 public:
  ProbabilityDifference(const std::vector<int>& answers, const std::vector<int>& foils) {
    for (const int id : answers) signs_.emplace_back(id, 1);
    for (const int id : foils) signs_.emplace_back(id, -1);
  }

  double of_row(const LogitRow& row) override {
    const auto probability = [&](int id) { return std::exp(row.logits[id] - row.log_total); };
    double sum = 0;
    for (const auto& [id, sign] : signs_) sum += sign * probability(id);
    if (!row.differentiates) return sum;
    multiply(row.probabilities, -sum);
    for (const auto& [id, sign] : signs_)
      row.probabilities[id] += static_cast<float>(sign * probability(id));
    return sum;
  }

 private:
  std::vector<std::pair<int, double>> signs_;
};

/// The gradient of log pₜ is [i = t] − pᵢ.
class LogprobSum final : public Objective {
 public:
  LogprobSum(std::vector<int> targets, double weight)
      : Objective(static_cast<int>(targets.size())),
        targets_(std::move(targets)),
        weight_(weight) {}

  double of_row(const LogitRow& row) override {
    const int target = targets_[row.index];
    if (row.differentiates) {
      row.probabilities[target] -= 1;
      multiply(row.probabilities, -weight_);
    }
    return weight_ * (row.logits[target] - row.log_total);
  }

 private:
  std::vector<int> targets_;
  double weight_;
};

/// Σ qᵢ · (log qᵢ − log pᵢ), whose gradient is pᵢ − qᵢ.
class Divergence final : public Objective {
 public:
  double of_row(const LogitRow& row) override {
    if (clean_.empty()) {
      clean_.assign(row.probabilities.begin(), row.probabilities.end());
      mass_ = std::accumulate(clean_.begin(), clean_.end(), 0.0);
      entropy_ = cross_entropy(row);
    }
    if (row.differentiates)
      std::ranges::transform(row.probabilities, clean_, row.probabilities.begin(), std::minus());
    return std::max(cross_entropy(row) - entropy_, 0.0);
  }

 private:
  [[nodiscard]] double cross_entropy(const LogitRow& row) const {
    const auto product = [](double q, double logit) { return q * logit; };
    return row.log_total - std::transform_reduce(clean_.begin(), clean_.end(), row.logits.begin(),
                                                 0.0, std::plus(), product) /
                               mass_;
  }

  std::vector<float> clean_;
  double mass_ = 1;
  double entropy_ = 0;
};

class WeightedLogits final : public Objective {
 public:
  explicit WeightedLogits(Array weights)
      : Objective(static_cast<int>(weights.shape()[0])), weights_(std::move(weights)) {}

  double of_row(const LogitRow& row) override {
    const float* weights = weights_.data() + row.index * row.logits.size();
    std::copy_n(weights, row.logits.size(), row.probabilities.begin());
    return std::inner_product(row.logits.begin(), row.logits.end(), weights, 0.0);
  }

 private:
  Array weights_;
};

class UsersFunction final : public Objective {
 public:
  UsersFunction(Metric::Function function, int rows)
      : Objective(rows), function_(std::move(function)) {}

  [[nodiscard]] bool sums_rows() const override { return false; }
  double of_vectors(const Transformer& model, Context& context, Tensor vectors) override {
    const std::vector<size_t> shape = {static_cast<size_t>(rows()),
                                       static_cast<size_t>(model.spec().outputs())};
    require_memory(3.0 * sizeof(float) * rows() * model.spec().outputs(), "the metric's logits",
                   "use a shorter text");
    float value = 0;
    const auto use = [&](int /*first*/, Tensor scores) {
      const auto on_host = [&](Array& array) {
        return Tensor::dense(array.data(), scores.rows, scores.cols);
      };
      Array logits(shape);
      model.backend().copy(scores, on_host(logits));
      Array gradient = context.tape != nullptr ? Array(shape) : Array();
      value = function_(logits, context.tape != nullptr ? &gradient : nullptr);
      if (!std::isfinite(value))
        fail(ErrorKind::invalid_argument,
             "the metric's function returned {}, but must return a finite number", value);
      if (context.tape == nullptr) return;
      check_gradient(gradient, shape);
      model.backend().copy(on_host(gradient), scores);
    };
    model.for_each_logits(context, vectors, use, rows());
    return value;
  }

 private:
  static void check_gradient(const Array& gradient, const std::vector<size_t>& shape) {
    if (gradient.shape() != shape) {
      fail(ErrorKind::invalid_argument,
           "the metric's function gave a gradient of shape [{}], but the logits have [{}]",
           fmt::join(gradient.shape(), ", "), fmt::join(shape, ", "));
    }
    if (!std::all_of(gradient.data(), gradient.data() + gradient.size(),
                     [](float x) { return std::isfinite(x); }))
      fail(ErrorKind::invalid_argument, "the metric's function gave a gradient that is not finite");
  }

  Metric::Function function_;
};

}  // namespace

Metric logit_diff(std::vector<Input> answers, std::vector<Input> foils) {
  return {Metric::Kind::logit_diff, std::move(answers), std::move(foils)};
}
Metric prob_diff(std::vector<Input> answers, std::vector<Input> foils) {
  return {Metric::Kind::prob_diff, std::move(answers), std::move(foils)};
}
Metric logprob(Input answer) { return {Metric::Kind::logprob, {std::move(answer)}}; }
Metric kl() { return {Metric::Kind::kl}; }
Metric function_metric(Metric::Function function) {
  return {.kind = Metric::Kind::function, .function = std::move(function)};
}

std::unique_ptr<Objective> make_objective(const Transformer& model, const Metric& metric,
                                          std::vector<int> answers, const std::vector<int>& foils,
                                          int all_rows) {
  switch (metric.kind) {
    case Metric::Kind::logit_diff:
      return std::make_unique<LogitDifference>(LogitSum(model, answers, foils));
    case Metric::Kind::prob_diff: return std::make_unique<ProbabilityDifference>(answers, foils);
    case Metric::Kind::logprob: return make_logprob_sum(std::move(answers), 1);
    case Metric::Kind::kl: return std::make_unique<Divergence>();
    default: return std::make_unique<UsersFunction>(metric.function, all_rows);
  }
}

std::unique_ptr<Objective> make_logprob_sum(std::vector<int> targets, double weight) {
  return std::make_unique<LogprobSum>(std::move(targets), weight);
}

std::unique_ptr<Objective> make_weighted_logits(Array weights) {
  return std::make_unique<WeightedLogits>(std::move(weights));
}

}  // namespace clearhead
