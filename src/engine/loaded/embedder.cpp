#include "loaded/embedder.h"

#include <algorithm>
#include <cmath>

namespace clearhead {
namespace {

/// Rows from `first` on count.
void pool_rows(Pooling pooling, Tensor tokens, int first, float* out) {
  if (pooling == Pooling::first || pooling == Pooling::last) {
    std::copy_n(tokens.row(pooling == Pooling::last ? tokens.rows - 1 : first), tokens.cols, out);
    return;
  }
  if (pooling == Pooling::max) {
    std::copy_n(tokens.row(first), tokens.cols, out);
    for (int row = first + 1; row < tokens.rows; ++row) {
      for (int i = 0; i < tokens.cols; ++i) out[i] = std::max(out[i], tokens.row(row)[i]);
    }
    return;
  }
  std::vector<double> sums(tokens.cols);
  double total = 0;
  for (int row = first; row < tokens.rows; ++row) {
    const double weight = pooling == Pooling::weighted_mean ? row + 1 : 1;
    for (int i = 0; i < tokens.cols; ++i) sums[i] += weight * tokens.row(row)[i];
    total += weight;
  }
  if (pooling == Pooling::mean_sqrt_length) total = std::sqrt(total);
  for (int i = 0; i < tokens.cols; ++i) out[i] = static_cast<float>(sums[i] / total);
}

}  // namespace

Embedder::Embedder(Recipe recipe, const Backend& backend)
    : recipe_(std::move(recipe)), backend_(&backend), storage_(backend.make_arena()) {
  for (const Recipe::Step& step : recipe_.steps) {
    LinearWeights weights;
    if (const auto& matrix = step.weight) {
      const uint64_t inputs = matrix->shape[1];
      const auto read = [&](int first, int count, float* into) {
        matrix->read(first * inputs, count * inputs, into);
      };
      weights.matrix = backend.pack({.outputs = static_cast<int>(matrix->shape[0]),
                                     .inputs = static_cast<int>(inputs),
                                     .read = read},
                                    storage_);
    }
    if (step.bias) weights.bias = upload(step.bias->read_all(), backend, storage_);
    steps_.push_back({weights, step.activation});
  }
  recipe_.steps.clear();  // That closes their files.
}

int Embedder::final_width(int width) const {
  width = pooled_width(width);
  for (const Step& step : steps_) {
    if (step.weights.matrix) width = step.weights.matrix.outputs;
  }
  return std::min(width, recipe_.kept_width.value_or(width));
}

void Embedder::pool(Tensor tokens, int prompt_tokens, float* out) const {
  const int first = recipe_.pools_prompt ? 0 : prompt_tokens;
  for (const Pooling pooling : recipe_.pooling) {
    if (first < tokens.rows) pool_rows(pooling, tokens, first, out);
    out += tokens.cols;
  }
}

void Embedder::finish(Context& context, Tensor pooled, Tensor out) const {
  std::vector<float> host;
  for (const Step& step : steps_) {
    if (!step.weights.matrix) {
      normalize_rows(pooled);
      continue;
    }
    const ArenaScope scope(context.arena);
    const Tensor x = context.arena.tensor(pooled.rows, pooled.cols);
    const Tensor y = context.arena.tensor(pooled.rows, step.weights.matrix.outputs);
    backend_->copy(pooled, x);
    backend_->linear(x, step.weights.matrix, {step.weights.bias, step.activation}, y);
    host.resize(static_cast<size_t>(y.rows) * y.cols);
    pooled = Tensor::dense(host.data(), y.rows, y.cols);
    backend_->copy(y, pooled);
  }
  for (int row = 0; row < out.rows; ++row) std::copy_n(pooled.row(row), out.cols, out.row(row));
}

void normalize_rows(Tensor rows) {
  for (int row = 0; row < rows.rows; ++row) {
    float* x = rows.row(row);
    double square = 0;
    for (int i = 0; i < rows.cols; ++i) square += double{x[i]} * x[i];
    const double inverse = 1 / std::max(std::sqrt(square), 1e-12);
    for (int i = 0; i < rows.cols; ++i) x[i] = static_cast<float>(x[i] * inverse);
  }
}

}  // namespace clearhead
