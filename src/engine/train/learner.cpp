#include "train/learner.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "autograd/operations.h"

namespace clearhead {

Loss Learner::find_gradients(std::span<const Example> examples, float dropout) {
  parameters_.forget_gradients();
  const Loss loss = run(examples, &tape_, dropout);
  group_.sum(parameters_.gradients());
  return loss;
}

double Learner::gradient_norm() const {
  return std::sqrt(model_.backend().backward().sum_of_squares(parameters_.gradients()));
}

Loss Learner::run(std::span<const Example> examples, Tape* tape, float dropout) {
  tape_.clear();  // An interrupted pass may have left steps on it.
  context_.tape = tape;
  context_.dropout = dropout;
  Loss loss;
  for (const Example& example : examples) loss.predictions += example.targets.size();
  const auto weight = 1 / static_cast<double>(loss.predictions);

  const size_t end = examples.size() * (group_.rank() + 1) / group_.size();
  for (size_t first = examples.size() * group_.rank() / group_.size(); first < end;
       first += batch_) {
    loss.mean += weight * pass(examples.subspan(first, std::min(batch_, end - first)),
                               static_cast<float>(weight));
  }
  group_.sum({&loss.mean, 1});
  return loss;
}

double Learner::pass(std::span<const Example> examples, float weight) {
  std::vector<Sequence> sources;
  std::vector<Sequence> batch;
  std::vector<int> rows;
  std::vector<int> targets;
  int first_row = 0;
  for (const Example& example : examples) {
    sources.push_back({.ids = example.source, .noise = example.noise});
    batch.push_back({.ids = example.ids, .noise = example.noise});
    for (const int row : example.rows) rows.push_back(first_row + row);
    targets.insert(targets.end(), example.targets.begin(), example.targets.end());
    first_row += batch.back().size();
  }

  const ArenaScope scope(context_.arena);
  Tensor vectors = model_.run_whole(context_, sources, batch);
  if (!rows.empty())
    vectors =
        Operations(model_.backend(), context_.arena, context_.tape).select_rows(vectors, rows);

  constexpr int kMostLogits = 1 << 24;
  const int step = std::max(kMostLogits / model_.spec().vocab, 64);
  std::vector<float> losses(targets.size());
  const auto find_losses = [&](int row, Tensor logits) {
    model_.backend().backward().cross_entropy(logits, std::span(targets).subspan(row), weight,
                                              std::span(losses).subspan(row));
  };
  model_.for_each_logits(context_, vectors, find_losses, step);
  tape_.run_backward();
  tape_.clear();
  return std::accumulate(losses.begin(), losses.end(), 0.0);
}

}  // namespace clearhead
