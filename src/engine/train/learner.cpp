#include "train/learner.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "autograd/operations.h"

namespace clearhead {

Loss Learner::find_gradients(std::span<const Example> examples, float dropout) {
  parameters_.forget_gradients();
  Loss loss = run(examples, &tape_, dropout);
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
  const size_t labels = model_.spec().head.labels.size();
  Loss loss{.confusion = std::vector<double>(tape == nullptr ? labels * labels : 0)};
  for (const Example& example : examples) loss.predictions += example.targets.size();
  const auto weight = 1 / static_cast<double>(loss.predictions);

  const size_t end = examples.size() * (group_.rank() + 1) / group_.size();
  for (size_t first = examples.size() * group_.rank() / group_.size(); first < end;) {
    size_t count = 1;
    for (size_t tokens = examples[first].ids.size(); count < std::min(batch_, end - first);
         ++count) {
      tokens += examples[first + count].ids.size();
      if (tokens > pass_tokens_) break;
    }
    loss.mean +=
        weight * pass(examples.subspan(first, count), static_cast<float>(weight), loss.confusion);
    first += count;
  }
  group_.sum({&loss.mean, 1});
  if (!loss.confusion.empty()) group_.sum(std::span(loss.confusion));
  return loss;
}

double Learner::pass(std::span<const Example> examples, float weight, std::span<double> confusion) {
  std::vector<Sequence> sources;
  std::vector<Sequence> batch;
  std::vector<int> rows;
  std::vector<int> targets;
  int first_row = 0;
  for (const Example& example : examples) {
    sources.push_back({.ids = example.source, .noise = example.noise});
    batch.push_back({.ids = example.ids, .types = example.types, .noise = example.noise});
    for (const int row : example.rows) rows.push_back(first_row + row);
    targets.insert(targets.end(), example.targets.begin(), example.targets.end());
    first_row += batch.back().size();
  }

  const ArenaScope scope(context_.arena);
  context_.recomputes = first_row > most_kept_tokens_;
  const Tensor vectors = model_.run_whole(context_, sources, batch);
  std::vector<float> losses(targets.size());
  const auto find_losses = [&](Tensor read, size_t first) {
    constexpr int kMostLogits = 1 << 24;
    const auto use = [&](int row, Tensor logits) {
      const std::span<const int> own = std::span(targets).subspan(first + row);
      for (int i = 0; i < logits.rows && !confusion.empty(); ++i) {
        const std::vector<float> scores = to_host(model_.backend(), logits.row(i), logits.cols);
        ++confusion[own[i] * scores.size() + (std::ranges::max_element(scores) - scores.begin())];
      }
      model_.backend().backward().cross_entropy(logits, own, weight,
                                                std::span(losses).subspan(first + row));
    };
    model_.for_each_logits(context_, read, use, std::max(kMostLogits / model_.spec().vocab, 64));
  };
  if (model_.spec().head.pooling == LabelPooling::mean) {
    for (size_t i = 0; i < batch.size(); ++i)
      find_losses(model_.pool(context_, vectors.slice_rows(rows[i], batch[i].size())), i);
  } else {
    const Operations operations(model_.backend(), context_.arena, context_.tape);
    find_losses(rows.empty() ? vectors : operations.select_rows(vectors, rows), 0);
  }
  tape_.run_backward();
  tape_.clear();
  return std::accumulate(losses.begin(), losses.end(), 0.0);
}

}  // namespace clearhead
