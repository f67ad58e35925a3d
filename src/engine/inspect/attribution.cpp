#include "inspect/attribution.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>

#include "base/system.h"

namespace clearhead {
namespace {

constexpr size_t kRowsInPass = 256;

Array between(const Array& from, const Array& to, float along) {
  Array result(to.shape());
  for (size_t i = 0; i < to.size(); ++i)
    result.data()[i] = std::lerp(from.data()[i], to.data()[i], along);
  return result;
}

/// For each token, gradient · (to − from).
std::vector<float> slopes_of(const Array& gradients, const Array& from, const Array& to) {
  const size_t width = to.shape()[1];
  std::vector<float> slopes(to.shape()[0]);
  for (size_t token = 0; token < slopes.size(); ++token) {
    double sum = 0;
    for (size_t i = token * width; i < (token + 1) * width; ++i)
      sum += double{gradients.data()[i]} * (to.data()[i] - from.data()[i]);
    slopes[token] = static_cast<float>(sum);
  }
  return slopes;
}

std::vector<double> mean_row(const Backend& backend, const Matrix& table, int first, int count) {
  std::vector<double> mean(table.inputs);
  std::vector<int> ids;
  for (int id = first; id < first + count; id += static_cast<int>(ids.size())) {
    ids.resize(std::min<size_t>(kRowsInPass, first + count - id));
    std::iota(ids.begin(), ids.end(), id);
    const std::vector<float> host = rows_to_host(backend, table, ids);
    for (size_t at = 0; at < host.size(); at += mean.size())
      std::transform(mean.begin(), mean.end(), &host[at], mean.begin(), std::plus());
  }
  for (double& sum : mean) sum /= count;
  return mean;
}

}  // namespace

float Attributor::multiply() {
  std::deque<GradientCapture> captures;
  std::vector<Probe*> probes;
  for (const Attributed& stack : stacks_) probes.push_back(&captures.emplace_back(stack.embedding));
  probes.insert(probes.end(), trial_.edits.begin(), trial_.edits.end());
  const float metric = differentiate(model_, trial_, {&probes, 1}, objective_).front();
  for (size_t i = 0; i < stacks_.size(); ++i) {
    const Array& vectors = vectors_.emplace_back(captures[i].values());
    stacks_[i].scores = slopes_of(captures[i].gradients(), Array(vectors.shape()), vectors);
  }
  return metric;
}

Array Attributor::baseline_of(size_t stack, std::optional<int> token) const {
  const Spec& spec = model_.spec();
  const StackWeights& weights =
      model_.weights().of(spec.stack_on(stacks_[stack].embedding.point().side));
  std::vector<double> row = mean_row(model_.backend(), weights.tokens, token.value_or(0),
                                     token ? 1 : weights.tokens.outputs);
  if (spec.embedding_width > 0) {
    Context context(model_.backend());
    const Operations operations(model_.backend(), context.arena);
    const Tensor narrow = context.arena.tensor(1, spec.embedding_width);
    std::vector<float> host(row.begin(), row.end());
    model_.backend().copy(Tensor::dense(host.data(), 1, narrow.cols), narrow);
    host = to_host(model_.backend(), operations.linear(narrow, weights.token_projection).data,
                   spec.width);
    row.assign(host.begin(), host.end());
  }
  Array start(vectors_[stack].shape());
  for (size_t i = 0; i < start.size(); ++i) {
    start.data()[i] = stacks_[stack].held[i / row.size()]
                          ? vectors_[stack].data()[i]
                          : static_cast<float>(row[i % row.size()] * spec.embedding_scale);
  }
  return start;
}

void Attributor::visit(std::span<const float> places, Line& line) const {
  std::vector<std::vector<Probe*>> runs(places.size());
  std::vector<std::unique_ptr<Probe>> moves;
  std::deque<GradientCapture> captures;
  for (size_t run = 0; run < runs.size(); ++run) {
    for (size_t i = 0; i < stacks_.size(); ++i) {
      const Edit move = replace("", between(starts_[i], vectors_[i], places[run]));
      runs[run].push_back(moves.emplace_back(make_edit(stacks_[i].embedding, move)).get());
      runs[run].push_back(&captures.emplace_back(stacks_[i].embedding));
    }
    runs[run].insert(runs[run].end(), trial_.edits.begin(), trial_.edits.end());
  }
  const std::vector<float> metrics = differentiate(model_, trial_, runs, objective_);
  for (size_t run = 0; run < runs.size(); ++run) {
    Point& point = line[places[run]] = {metrics[run]};
    for (size_t i = 0; i < stacks_.size(); ++i) {
      const std::vector<float> slopes =
          slopes_of(captures[run * stacks_.size() + i].gradients(), starts_[i], vectors_[i]);
      point.slopes.insert(point.slopes.end(), slopes.begin(), slopes.end());
    }
  }
}

// A model's metric often stays flat and then leaps, which evenly spaced points would miss. Since
// the metric is known at each point, the stretches that the gradients explain worst can be found.
std::vector<float> Attributor::worst_stretches(const Line& line, size_t count) {
  const auto slope = [](const Point& point) {
    return std::accumulate(point.slopes.begin(), point.slopes.end(), 0.0);
  };
  std::vector<std::pair<double, float>> errors;
  for (auto a = line.begin(), b = std::next(a); b != line.end(); a = b++) {
    const double explained = (b->first - a->first) * (slope(a->second) + slope(b->second)) / 2;
    const float middle = std::midpoint(a->first, b->first);
    if (!line.contains(middle))
      errors.emplace_back(std::abs(b->second.metric - a->second.metric - explained), middle);
  }
  std::ranges::sort(errors, std::greater());
  std::vector<float> middles;
  for (size_t i = 0; i < std::min(count, errors.size()); ++i) middles.push_back(errors[i].second);
  return middles;
}

float Attributor::integrate(std::optional<int> baseline, int steps,
                            const ProgressCallback& on_progress) {
  constexpr size_t kSplitsInRound = 4;
  for (size_t i = 0; i < stacks_.size(); ++i) starts_.push_back(baseline_of(i, baseline));
  const auto points = static_cast<size_t>(steps) + 1;
  const size_t at_once =
      std::max<size_t>(kRowsInPass / (trial_.source.size() + trial_.ids.size()), 1);
  std::vector<float> places(std::max(steps / 4, 1) + 1);
  for (size_t i = 0; i < places.size(); ++i)
    places[i] = static_cast<float>(i) / static_cast<float>(places.size() - 1);
  Line line;
  for (; !places.empty();
       places = worst_stretches(line, std::min(kSplitsInRound, points - line.size()))) {
    for (size_t first = 0; first < places.size(); first += at_once) {
      visit(std::span(places).subspan(first, std::min(at_once, places.size() - first)), line);
      if (on_progress) on_progress({"integrating", line.size() - 1, points - 1});
    }
  }

  size_t token = 0;
  for (Attributed& stack : stacks_) {
    for (float& score : stack.scores) {
      double area = 0;
      for (auto a = line.begin(), b = std::next(a); b != line.end(); a = b++)
        area += (b->first - a->first) * (a->second.slopes[token] + b->second.slopes[token]) / 2;
      score = static_cast<float>(area);
      ++token;
    }
  }
  return line.at(0).metric;
}

void estimate_patches(const Transformer& model, const Trial& base, Probe* noise,
                      Objective& objective, const Sweep& sweep, const LayerValues& values,
                      std::span<const Patch> patches, PatchReport report) {
  std::vector<Region> regions;
  for (const int layer : sweep.layers())
    regions.emplace_back(model.spec(), sweep.site(layer), Where{}, base.lengths());
  require_memory(2 * sizeof(float) * count_floats(regions), "this sweep", "use a shorter text");
  require_differentiable(model.spec(), base, std::vector{regions[0].point()});
  std::map<int, GradientCapture> captures;
  std::vector<Probe*> probes = base.edits;
  if (noise != nullptr) probes.insert(probes.begin(), noise);
  for (const Region& region : regions)
    probes.push_back(&captures.try_emplace(region.point().layer, region).first->second);
  const float metric = differentiate(model, base, {&probes, 1}, objective).front();

  for (size_t index = 0; index < patches.size(); ++index) {
    const auto& [layer, where] = patches[index];
    const GradientCapture& own = captures.at(layer);
    const Region& whole = own.region();
    const Region part(model.spec(), whole.point(), where, base.lengths());
    double sum = 0;
    for (int i = 0; i < part.positions() * part.heads(); ++i) {
      const size_t position =
          where.positions.empty() ? i / part.heads() : where.positions[i / part.heads()];
      const size_t head = part.head(i % part.heads());
      // A grid has its heads first, and all else its positions.
      const size_t row = whole.point().is_grid() ? head * whole.positions() + position
                                                 : position * whole.heads() + head;
      for (int col = 0; col < part.width(); ++col) {
        const size_t at = row * whole.width() + (where.indices.empty() ? col : where.indices[col]);
        const float change =
            values[layer].data()[at % values[layer].size()] - own.values().data()[at];
        if (std::isfinite(change))
          sum += double{change} * own.gradients().data()[at];  // Not masked.
      }
    }
    report(index, static_cast<float>(metric + sum));
  }
}

}  // namespace clearhead
