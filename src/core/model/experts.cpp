#include "model/experts.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/system.h"

namespace clearhead {
namespace {

/// `vector` as room for the values of `x`, which are copied there.
Tensor read_into(const Backend& backend, Tensor x, std::vector<float>& vector) {
  vector.resize(size_t{1} * x.rows * x.cols);
  const Tensor host = Tensor::dense(vector.data(), x.rows, x.cols);
  backend.copy(x, host);
  return host;
}

/// Turns one token's logits into their softmax, and writes its weights: those probabilities for the
/// best experts, and 0 for the rest. Of equal logits the first wins.
void choose_experts(const ExpertsSpec& spec, std::span<float> logits, std::span<float> weights) {
  std::ranges::fill(weights, 0.0F);
  for (int round = 0; round < spec.per_token; ++round) {
    int best = -1;
    for (int i = 0; i < spec.count; ++i) {
      if (weights[i] == 0 && (best < 0 || logits[i] > logits[best])) best = i;
    }
    weights[best] = 1;
  }
  const float largest = std::ranges::max(logits);
  float sum = 0;
  for (int i = 0; i < spec.count; ++i) {
    const bool counts = weights[i] != 0 || !spec.renormalize || std::isnan(logits[i]);
    logits[i] = counts ? std::exp(logits[i] - largest) : 0;
    sum += logits[i];
  }
  for (int i = 0; i < spec.count; ++i) {
    logits[i] /= sum;
    weights[i] *= logits[i];
  }
}

/// Which experts were chosen is a constant, as it is in transformers.
void choose_backward(std::span<const float> softmax, const float* weights, float* gradient) {
  const float mean = std::inner_product(gradient, gradient + softmax.size(), weights, 0.0F);
  for (size_t i = 0; i < softmax.size(); ++i)
    gradient[i] = weights[i] * gradient[i] - softmax[i] * mean;
}

void add_to(const Backend& backend, Tensor sum, Tensor more, float scale = 1) {
  backend.elementwise(more, {.residual = sum, .scale = scale}, sum);
}

void add_from_host(const Operations& operations, Tensor sum, Tensor host) {
  const ArenaScope scope(operations.arena());
  const Tensor staged = operations.arena().tensor(host.rows, host.cols);
  operations.backend().copy(host, staged);
  add_to(operations.backend(), sum, staged);
}

/// Calls visit(row, token, expert).
void for_each_row(const Routing& routing, const auto& visit) {
  for (size_t i = 0; i < routing.groups.size(); ++i) {
    const RowGroup& group = routing.groups[i];
    for (int row = group.first_row; row < group.first_row + group.rows; ++row)
      visit(row, routing.tokens[row], routing.experts[i]);
  }
}

}  // namespace

Tensor Experts::weigh(Tensor logits) {
  const Backend& backend = operations_.backend();
  const int count = spec_.experts.count;
  const Tensor shares = operations_.arena().tensor(logits.rows, count);
  const Tensor softmax = read_into(backend, logits, routing_.scratch);
  routing_.weights.resize(routing_.scratch.size());
  const Tensor host = Tensor::dense(routing_.weights.data(), logits.rows, count);
  for (int row = 0; row < logits.rows; ++row) {
    choose_experts(spec_.experts, {softmax.row(row), softmax.row(row + 1)},
                   {host.row(row), host.row(row + 1)});
  }
  backend.copy(host, shares);
  if (operations_.tape() == nullptr) return shares;

  operations_.tape()->record(shares, [operations = operations_, logits, softmax = routing_.scratch,
                                      weights = routing_.weights](Tensor d_shares) {
    std::vector<float> room;
    const Tensor gradient = read_into(operations.backend(), d_shares, room);
    for (size_t at = 0; at < room.size(); at += gradient.cols)
      choose_backward(std::span(softmax).subspan(at, gradient.cols), &weights[at], &room[at]);
    add_from_host(operations, operations.tape()->gradient(logits), gradient);
  });
  return shares;
}

void Experts::route(Tensor logits) {
  shares_ = weigh(logits);
  taps_.show(Module::mlp, Site::expert_weights, shares_);
  const bool watched = taps_.watched(Module::mlp, Site::expert_weights);
  if (watched) read_into(operations_.backend(), shares_, routing_.weights);
  // A weight of 0 has a gradient too, for which that expert's output is needed.
  group_rows(watched && operations_.tape() != nullptr);
}

void Experts::group_rows(bool every_expert) {
  Routing& routing = routing_;
  const Tensor weights = Tensor::dense(routing.weights.data(), shares_.rows, shares_.cols);
  const auto runs = [&](float weight) { return every_expert || weight != 0; };
  // For now, each token's entry is where the one before it starts.
  routing.starts.assign(weights.rows + 1, 0);
  int rows = 0;
  for (int token = 0; token < weights.rows; ++token) {
    routing.starts[token + 1] = rows;
    rows += static_cast<int>(std::count_if(weights.row(token), weights.row(token + 1), runs));
  }
  routing.terms.resize(rows);
  routing.tokens.clear();
  routing.groups.clear();
  routing.experts.clear();
  routing.groups.reserve(weights.cols);
  routing.experts.reserve(weights.cols);
  for (int expert = 0, row = 0; expert < weights.cols; ++expert) {
    const int first = row;
    for (int token = 0; token < weights.rows; ++token) {
      if (!runs(weights.row(token)[expert])) continue;
      routing.tokens.push_back(token);
      int& next_term = routing.starts[token + 1];
      routing.terms[next_term] = {row, weights.row(token)[expert]};
      ++next_term;
      ++row;
    }
    if (row == first) continue;
    routing.groups.push_back({first, row - first, {}});
    routing.experts.push_back(expert);
  }
}

Tensor Experts::product(Tensor x, Projection matrix, std::span<const int> sources,
                        const Epilogue& then) {
  for (size_t i = 0; i < routing_.groups.size(); ++i)
    routing_.groups[i].matrix = (weights_[routing_.experts[i]].*matrix).matrix;
  const Tensor y = operations_.arena().tensor(static_cast<int>(routing_.tokens.size()),
                                              (weights_[0].*matrix).matrix.outputs);
  if (y.rows == 0) return y;
  Tape* tape = operations_.tape();
  if (tape == nullptr) {
    operations_.backend().grouped_linear(x, {routing_.groups, sources, then}, y);
    return y;
  }

  if (!sources.empty()) x = operations_.select_rows(x, sources);
  operations_.backend().grouped_linear(x, {.groups = routing_.groups}, y);
  tape->record(y, [operations = operations_, x, groups = routing_.groups](Tensor dy) {
    for (const auto& [first, rows, own] : groups)
      operations.linear_backward(x.slice_rows(first, rows), {own}, dy.slice_rows(first, rows));
  });
  return operations_.finish(y, then);
}

Tensor Experts::linear(Tensor x, Projection matrix, Site site, const Epilogue& then) {
  if (!taps_.watched(Module::mlp, site)) return product(x, matrix, routing_.tokens, then);
  return operations_.finish(tap(site, linear(x, matrix)), then);
}

Tensor Experts::combine(Tensor rows) {
  const Tensor y = operations_.arena().tensor(shares_.rows, rows.cols);
  operations_.backend().sum_rows(rows, {routing_.starts, routing_.terms}, y);
  if (operations_.tape() == nullptr) return y;

  operations_.tape()->record(
      y, [operations = operations_, routing = routing_, rows, shares = shares_](Tensor dy) {
        const Backend& backend = operations.backend();
        std::vector<float> output;
        std::vector<float> gradient;
        std::vector<float> d_shares(routing.weights.size());
        for_each_row(routing, [&](int row, int token, int expert) {
          const size_t at = size_t{1} * token * shares.cols + expert;
          read_into(backend, rows.slice_rows(row, 1), output);
          read_into(backend, dy.slice_rows(token, 1), gradient);
          d_shares[at] = static_cast<float>(
              std::inner_product(output.begin(), output.end(), gradient.begin(), 0.0));
          add_to(backend, operations.tape()->gradient(rows.slice_rows(row, 1)),
                 dy.slice_rows(token, 1), routing.weights[at]);
        });
        add_from_host(operations, operations.tape()->gradient(shares),
                      Tensor::dense(d_shares.data(), shares.rows, shares.cols));
      });
  return y;
}

Tensor Experts::tap(Site site, Tensor rows) {
  if (!taps_.watched(Module::mlp, site)) {
    taps_.reach(Module::mlp, site);
    return rows;
  }
  const Backend& backend = operations_.backend();
  require_memory(sizeof(float) * static_cast<double>(shares_.rows) * spec_.neurons(),
                 "every expert's neurons", "use a shorter text");
  const Tensor wide = operations_.arena().tensor(shares_.rows, spec_.neurons());
  const Tensor shown = operations_.arena().tensor(rows.rows, spec_.width);
  // Calls move(a row of `narrow`, its place in `all`). A row that runs only for its weight's
  // gradient is not shown, so that taking gradients changes no value.
  const auto for_each_shown = [routing = routing_, experts = shares_.cols](
                                  Tensor narrow, Tensor all, const auto& move) {
    for_each_row(routing, [&](int row, int token, int expert) {
      if (routing.weights[size_t{1} * token * experts + expert] == 0) return;
      move(narrow.slice_rows(row, 1),
           all.slice_rows(token, 1).slice_cols(expert * narrow.cols, narrow.cols));
    });
  };
  Tape* tape = operations_.tape();

  backend.backward().clear(wide);
  for_each_shown(rows, wide, [&](Tensor row, Tensor place) { backend.copy(row, place); });
  if (tape != nullptr) {
    tape->record(wide, [=, &backend](Tensor d_wide) {
      for_each_shown(tape->gradient(rows), d_wide,
                     [&](Tensor row, Tensor place) { add_to(backend, row, place); });
    });
  }

  taps_.show(Module::mlp, site, wide);

  backend.copy(rows, shown);
  for_each_shown(shown, wide, [&](Tensor row, Tensor place) { backend.copy(place, row); });
  if (tape != nullptr) {
    tape->record(shown, [=, &backend](Tensor d_shown) {
      for_each_shown(d_shown, tape->gradient(wide),
                     [&](Tensor row, Tensor place) { add_to(backend, place, row); });
    });
  }
  return shown;
}

}  // namespace clearhead
