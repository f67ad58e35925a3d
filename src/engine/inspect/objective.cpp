#include "inspect/objective.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/system.h"

namespace clearhead {
namespace {

/// Adds each objective's rows to its sum.
void sum_rows(const Transformer& model, Context& context, Tensor vectors, Objectives objectives,
              double* sums) {
  const Backend& backend = model.backend();
  const int cols = model.spec().outputs();
  std::vector<float> logits(cols);
  std::vector<float> probabilities(cols);
  LogitRow row{
      .logits = logits, .probabilities = probabilities, .differentiates = context.tape != nullptr};
  size_t current = 0;
  model.for_each_logits(context, vectors, [&](int /*first*/, Tensor scores) {
    for (int i = 0; i < scores.rows; ++i) {
      const Tensor own = scores.slice_rows(i, 1);
      backend.copy(own, Tensor::dense(logits.data(), 1, cols));
      backend.softmax(own, own);
      backend.copy(own, Tensor::dense(probabilities.data(), 1, cols));
      // As a float, a total near 100 would be too coarse for a small divergence.
      const auto top = std::ranges::max_element(logits) - logits.begin();
      row.log_total = logits[top] - std::log(double{probabilities[top]});
      sums[current] += objectives[current]->of_row(row);
      if (row.differentiates) backend.copy(Tensor::dense(probabilities.data(), 1, cols), own);
      if (++row.index < objectives[current]->rows()) continue;
      row.index = 0;
      ++current;
    }
  });
}

/// Any other classifier reads the first of its outputs, as other heads do.
bool pools_mean(const Transformer& model) {
  return model.spec().head.pooling == LabelPooling::mean;
}

int count_rows(Objectives objectives) {
  int rows = 0;
  for (const Objective* objective : objectives) rows += objective->rows();
  return rows;
}

/// The objectives' rows lie end to end in `vectors`.
std::vector<float> evaluate(const Transformer& model, Context& context, Tensor vectors,
                            Objectives objectives) {
  std::vector<double> sums(objectives.size());
  int row = 0;
  for (size_t first = 0; first < objectives.size();) {
    const Objectives rest = objectives.subspan(first);
    const auto summing = std::ranges::find_if_not(rest, &Objective::sums_rows) - rest.begin();
    const Objectives some = rest.first(std::max<size_t>(summing, 1));
    const Tensor own = vectors.slice_rows(row, count_rows(some));
    std::optional<ArenaScope> scope;
    if (context.tape == nullptr) scope.emplace(context.arena);
    if (summing > 0) {
      sum_rows(model, context, own, some, &sums[first]);
    } else {
      sums[first] = some[0]->of_vectors(model, context, own);
    }
    row += own.rows;
    first += some.size();
  }
  return {sums.begin(), sums.end()};
}

}  // namespace

std::vector<float> measure(const Transformer& model, Context& context, Batch batch,
                           Objectives objectives) {
  const ArenaScope scope(context.arena);
  const Tensor vectors = context.arena.tensor(count_rows(objectives), model.spec().width);
  int row = 0;
  model.run(context, batch, [&](const Transformer::Outputs& outputs) {
    const Tensor read = pools_mean(model) ? model.pool(context, outputs.vectors) : outputs.vectors;
    const int count =
        std::clamp(objectives[outputs.sequence]->rows() - outputs.first, 0, read.rows);
    model.backend().copy(read.slice_rows(0, count), vectors.slice_rows(row, count));
    row += count;
  });
  return evaluate(model, context, vectors, objectives);
}

std::vector<float> differentiate(const Transformer& model, Context& context, Batch sources,
                                 Batch batch, Objectives objectives) {
  std::vector<int> rows;
  int tokens = 0;
  int source_tokens = 0;
  for (size_t i = 0; i < batch.size(); ++i) {
    tokens += batch[i].size();
    source_tokens += sources.empty() ? 0 : sources[i].size();
    for (int row = 0; row < objectives[i]->rows(); ++row)
      rows.push_back(tokens - batch[i].outputs + row);
  }
  const bool every_expert = std::ranges::any_of(batch[0].probes, [](const Probe* probe) {
    return probe->point().site == Site::expert_weights;
  });
  require_memory(model.taped_bytes(std::max(tokens, source_tokens), every_expert),
                 "the backward pass", "use a shorter text");
  Tape& tape = *context.tape;
  tape.clear();
  const ArenaScope scope(context.arena);
  const Tensor all = model.run_whole(context, sources, batch);
  std::vector<float> metrics;
  if (pools_mean(model)) {
    for (size_t i = 0; i < batch.size(); ++i) {
      const Tensor mean = model.pool(context, all.slice_rows(rows[i], batch[i].outputs));
      metrics.push_back(evaluate(model, context, mean, objectives.subspan(i, 1)).front());
    }
  } else {
    const Tensor vectors = Operations(model.backend(), context.arena, &tape).select_rows(all, rows);
    metrics = evaluate(model, context, vectors, objectives);
  }
  for (const float metric : metrics) require_finite(metric);
  tape.run_backward();
  return metrics;
}

}  // namespace clearhead
