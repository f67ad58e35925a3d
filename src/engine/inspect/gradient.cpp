#include "inspect/gradient.h"

#include <algorithm>
#include <numeric>

#include "autograd/tape.h"
#include "base/error.h"
#include "base/system.h"
#include "inspect/metric.h"

namespace clearhead {
namespace {

/// Two rows of the head give the gradient of a logit, or of the difference of two.
float seed_logit(const Transformer& model, Context& context, Tensor vector, const Goal& goal) {
  const Metric metric(model, goal.answer, goal.foil);
  const Tensor input = model.head_input(context, vector);
  const std::vector<float> values = to_host(model.backend(), input.data, input.cols);
  const std::vector<double> exact = metric.gradient(values);
  std::vector<float> gradient(exact.begin(), exact.end());
  model.backend().copy(Tensor::dense(gradient.data(), 1, input.cols),
                       context.tape->gradient(input));
  return metric.of_head_input(values);
}

/// weight · Σ −logprob(target).
double seed_loss(const Transformer& model, Tensor logits, std::span<const int> targets,
                 float weight) {
  std::vector<float> losses(logits.rows);
  model.backend().backward().cross_entropy(logits, targets, weight, losses);
  return weight * std::accumulate(losses.begin(), losses.end(), 0.0);
}

double seed_given(const Transformer& model, Tensor logits, float* given) {
  const std::vector<float> values =
      to_host(model.backend(), logits.data, logits.rows * logits.cols);
  model.backend().copy(Tensor::dense(given, logits.rows, logits.cols), logits);
  return std::inner_product(values.begin(), values.end(), given, 0.0);
}

/// Measures one run, and puts the gradient of that with respect to its final vectors on the tape.
float seed(const Transformer& model, Context& context, Tensor vectors, std::span<const int> ids,
           Goal goal) {
  const bool is_loss = goal.measure == Measure::loss;
  const int rows = goal.logit_gradients ? static_cast<int>(goal.logit_gradients->shape()[0])
                   : is_loss            ? vectors.rows - 1
                                        : 1;
  vectors = vectors.slice_rows(goal.row, rows);
  if (!goal.logit_gradients && (goal.foil || goal.measure == Measure::logit))
    return seed_logit(model, context, vectors, goal);

  double metric = 0;
  model.for_each_logits(context, vectors, [&](int row, Tensor logits) {
    if (goal.logit_gradients) {
      metric +=
          seed_given(model, logits, goal.logit_gradients->data() + size_t{1} * row * logits.cols);
    } else if (is_loss) {
      metric += seed_loss(model, logits, ids.subspan(row + 1), 1 / static_cast<float>(rows));
    } else {
      metric += seed_loss(model, logits, {&goal.answer, 1}, -1);
    }
  });
  return static_cast<float>(metric);
}

}  // namespace

std::vector<float> differentiate(const Transformer& model, const Trial& input,
                                 std::span<const std::vector<Probe*>> runs, const Goal& goal) {
  std::vector<Sequence> sources;
  std::vector<Sequence> batch;
  for (const std::vector<Probe*>& probes : runs) {
    sources.push_back({.ids = input.source, .probes = probes});
    batch.push_back({.ids = input.ids, .probes = probes, .types = input.types});
  }
  require_memory(model.taped_bytes(static_cast<double>(
                     runs.size() * std::max(input.source.size(), input.ids.size()))),
                 "the backward pass", "use a shorter text");
  Tape tape(model.backend());
  Context context(model.backend());
  context.tape = &tape;
  const Tensor vectors = model.run_whole(context, sources, batch);
  std::vector<float> metrics;
  for (int row = 0; row < vectors.rows; row += batch[0].size()) {
    require_finite(metrics.emplace_back(
        seed(model, context, vectors.slice_rows(row, batch[0].size()), input.ids, goal)));
  }
  tape.run_backward();
  return metrics;
}

void require_differentiable(const Edits& edits) {
  const auto found = std::ranges::find(edits, Edit::Kind::apply, &Edit::kind);
  if (found == edits.end()) return;
  fail(ErrorKind::unsupported,
       "a gradient cannot pass through the callback at {}; use replace, add or scale",
       found->hook.name);
}

}  // namespace clearhead
