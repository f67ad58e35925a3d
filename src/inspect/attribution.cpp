#include "inspect/attribution.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numbers>
#include <numeric>

#include "base/system.h"

namespace clearhead {
namespace {

constexpr size_t kRowsInPass = 512;

struct Point {
  float along;  ///< The line, from 0 to 1.
  float weight;
};

/// The midpoint rule in θ, where along = sin²θ. The points crowd at the ends, where norms and
/// softmaxes change fastest.
std::vector<Point> points_on_line(int steps) {
  std::vector<Point> points;
  const auto along = [&](double step) {
    return std::pow(std::sin(std::numbers::pi / 2 * step / steps), 2);
  };
  for (int i = 0; i < steps; ++i)
    points.push_back(
        {static_cast<float>(along(i + 0.5)), static_cast<float>(along(i + 1) - along(i))});
  return points;
}

Array between(const Array& from, const Array& to, float along) {
  Array result(to.shape());
  for (size_t i = 0; i < to.size(); ++i)
    result.data()[i] = std::lerp(from.data()[i], to.data()[i], along);
  return result;
}

/// scores[token] += weight · gradient · (to − from).
void credit(const Array& gradients, const Array& from, const Array& to, float weight,
            std::vector<float>& scores) {
  const size_t width = to.shape()[1];
  for (size_t token = 0; token < scores.size(); ++token) {
    double sum = 0;
    for (size_t i = token * width; i < (token + 1) * width; ++i)
      sum += double{gradients.data()[i]} * (to.data()[i] - from.data()[i]);
    scores[token] += static_cast<float>(weight * sum);
  }
}

std::vector<double> mean_row(const Backend& backend, const Matrix& table, int first, int count) {
  Context context(backend);
  std::vector<double> mean(table.inputs);
  std::vector<int> ids;
  for (int id = first; id < first + count; id += static_cast<int>(ids.size())) {
    ids.resize(std::min<size_t>(kRowsInPass, first + count - id));
    std::iota(ids.begin(), ids.end(), id);
    const ArenaScope scope(context.arena);
    const Tensor rows = context.arena.tensor(static_cast<int>(ids.size()), table.inputs);
    backend.lookup(table, ids, rows);
    const std::vector<float> host = to_host(backend, rows.data, rows.rows * rows.cols);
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
  const float metric =
      differentiate(model_, trial_.source, trial_.ids, {&probes, 1}, goal_).front();
  for (size_t i = 0; i < stacks_.size(); ++i) {
    const Array& vectors = vectors_.emplace_back(captures[i].values());
    stacks_[i].scores.assign(vectors.shape()[0], 0);
    credit(captures[i].gradients(), Array(vectors.shape()), vectors, 1, stacks_[i].scores);
  }
  return metric;
}

Array Attributor::baseline_of(size_t stack, std::optional<int> token) const {
  const Spec& spec = model_.spec();
  const Matrix& table =
      model_.weights().of(spec.stack_on(stacks_[stack].embedding.point().side)).tokens;
  const std::vector<double> row =
      mean_row(model_.backend(), table, token.value_or(0), token ? 1 : table.outputs);
  Array start(vectors_[stack].shape());
  for (size_t i = 0; i < start.size(); ++i) {
    start.data()[i] = stacks_[stack].held[i / row.size()]
                          ? vectors_[stack].data()[i]
                          : static_cast<float>(row[i % row.size()] * spec.embedding_scale);
  }
  return start;
}

float Attributor::integrate(std::optional<int> baseline, int steps,
                            const ProgressCallback& on_progress) {
  std::vector<Array> starts;
  for (size_t i = 0; i < stacks_.size(); ++i) {
    starts.push_back(baseline_of(i, baseline));
    std::ranges::fill(stacks_[i].scores, 0);
  }
  std::vector<Point> points = points_on_line(steps);
  points.push_back({0, 0});  // Only for its metric.

  const size_t at_once =
      std::max<size_t>(kRowsInPass / (trial_.source.size() + trial_.ids.size()), 1);
  float last_metric = 0;
  for (size_t first = 0; first < points.size(); first += at_once) {
    std::vector<std::vector<Probe*>> runs(std::min(at_once, points.size() - first));
    std::vector<std::unique_ptr<Probe>> moves;
    std::deque<GradientCapture> captures;
    for (size_t run = 0; run < runs.size(); ++run) {
      for (size_t i = 0; i < stacks_.size(); ++i) {
        const Edit move = replace("", between(starts[i], vectors_[i], points[first + run].along));
        runs[run].push_back(moves.emplace_back(make_edit(stacks_[i].embedding, move)).get());
        runs[run].push_back(&captures.emplace_back(stacks_[i].embedding));
      }
      runs[run].insert(runs[run].end(), trial_.edits.begin(), trial_.edits.end());
    }
    last_metric = differentiate(model_, trial_.source, trial_.ids, runs, goal_).back();
    for (size_t at = 0; at < captures.size(); ++at) {
      const size_t i = at % stacks_.size();
      credit(captures[at].gradients(), starts[i], vectors_[i],
             points[first + at / stacks_.size()].weight, stacks_[i].scores);
    }
    if (on_progress)
      on_progress({"integrating", std::min<size_t>(first + runs.size(), steps),
                   static_cast<uint64_t>(steps)});
  }
  return last_metric;
}

void estimate_patches(const Transformer& model, const Trial& base, Goal goal, HookPoint site,
                      bool by_head, const std::vector<Array>& values,
                      FunctionRef<void(int, int, float)> report) {
  std::vector<Region> regions;
  for (site.layer = 0; site.layer < std::ssize(values); ++site.layer)
    regions.emplace_back(model.spec(), site, Where{}, base.lengths());
  require_memory(2 * sizeof(float) * count_floats(regions), "this sweep", "use a shorter text");
  std::deque<GradientCapture> captures;
  std::vector<Probe*> probes = base.edits;
  for (const Region& region : regions) probes.push_back(&captures.emplace_back(region));
  goal.row = base.row;
  const float metric = differentiate(model, base.source, base.ids, {&probes, 1}, goal).front();

  for (size_t layer = 0; layer < values.size(); ++layer) {
    const Region& region = regions[layer];
    const size_t columns = by_head ? region.heads() : region.positions();
    // A grid has its heads first, and all else its positions.
    const Array& own = captures[layer].values();
    const size_t run = by_head == site.is_grid() ? own.size() / columns : region.width();
    std::vector<double> changes(columns);
    for (size_t i = 0; i < own.size(); ++i) {
      const float change = values[layer].data()[i % values[layer].size()] - own.data()[i];
      if (std::isfinite(change))
        changes[i / run % columns] +=
            double{change} * captures[layer].gradients().data()[i];  // Not masked.
    }
    for (size_t column = 0; column < columns; ++column)
      report(static_cast<int>(layer), static_cast<int>(column),
             static_cast<float>(metric + changes[column]));
  }
}

}  // namespace clearhead
