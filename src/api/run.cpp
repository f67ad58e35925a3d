#include <algorithm>
#include <deque>
#include <functional>
#include <numeric>

#include "api/reading.h"
#include "base/error.h"
#include "base/string_util.h"
#include "base/system.h"
#include "inspect/capture.h"

namespace clearhead {
namespace {

constexpr int kLogitRows = 132;

std::vector<HookPoint> resolve(const Spec& spec, const std::vector<Hook>& hooks) {
  std::vector<HookPoint> points;
  for (const Hook& hook : hooks) {
    for (const HookPoint point : match_hook_points(spec, hook.name)) {
      if (std::ranges::count(points, point) == 0) points.push_back(point);
    }
  }
  return points;
}

/// How many of the last tokens' vectors the head needs, and how many rows of logits it makes.
struct LogitPlan {
  int outputs = 0;
  size_t rows = 0;
  size_t cols = 0;
};

LogitPlan plan_logits(const Spec& spec, Logits logits, int tokens) {
  if (logits == Logits::none || spec.head.kind == HeadKind::none) return {};
  if (spec.head.kind == HeadKind::labels) return {tokens, 1, spec.head.labels.size()};
  const int rows = logits == Logits::last ? 1 : tokens;
  return {rows, static_cast<size_t>(rows), static_cast<size_t>(spec.vocab)};
}

double floats_kept(const Spec& spec, const std::vector<HookPoint>& points, Lengths lengths) {
  double floats = 0;
  for (const HookPoint point : points) {
    const std::vector<size_t> shape = Capture::shape(spec, point, lengths);
    floats += std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies<double>());
  }
  return floats;
}

void store_logits(const Transformer& model, Context& context, const Transformer::Outputs& outputs,
                  Array& array) {
  const Tensor all = Tensor::dense(array.data(), static_cast<int>(array.shape()[0]),
                                   static_cast<int>(array.shape()[1]));
  const int count =
      std::min(outputs.vectors.rows, all.rows);  // A classifier reads the first token.
  for (int row = 0; row < count; row += kLogitRows) {
    const ArenaScope scope(context.arena);
    const int rows = std::min(kLogitRows, count - row);
    model.backend().copy(model.logits(context, outputs.vectors.slice_rows(row, rows)),
                         all.slice_rows(outputs.first + row, rows));
  }
}

}  // namespace

const Array& Run::operator[](const std::string& hook) const {
  if (const auto found = kept.find(hook); found != kept.end()) return found->second;
  std::vector<std::string> names;
  names.reserve(kept.size());
  for (const auto& entry : kept) names.push_back(entry.first);
  fail(ErrorKind::invalid_argument, "this run did not keep {}; {}", quote(hook),
       kept.empty() ? "name it in `keep`" : "the nearest is " + quote(nearest(hook, names)));
}

Run Model::run(const Input& input, const RunOptions& options) const {
  return std::move(run_batch(std::vector<Input>(1, input), options).front());
}

std::vector<Run> Model::run_batch(const std::vector<Input>& inputs,
                                  const RunOptions& options) const {
  const Transformer& model = impl_->transformer;
  const Spec& spec = model.spec();
  const std::vector<HookPoint> points = resolve(spec, options.keep);

  if (!options.targets.empty() && options.targets.size() != inputs.size()) {
    fail(ErrorKind::invalid_argument, "there are {} inputs, but {} targets", inputs.size(),
         options.targets.size());
  }

  std::deque<Reading> readings;
  double floats = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    blame_input(i, inputs.size(), [&] {
      readings.emplace_back(*impl_, inputs[i], impl_->fit(options.truncate, Fit::Keep::start),
                            options.targets.empty() ? options.target : options.targets[i]);
      model.check(readings[i].prompt.ids);
    });
    const LogitPlan plan = plan_logits(spec, options.logits, readings[i].prompt.size());
    floats += floats_kept(spec, points, readings[i].lengths()) +
              static_cast<double>(plan.rows * plan.cols);
  }
  require_memory(sizeof(float) * floats, "the result",
                 "keep fewer hook points or only the last logits, or use less text");

  Context context(model.backend());
  std::vector<Run> runs;
  std::deque<Capture> captures;
  std::vector<Sequence> batch;
  for (Reading& reading : readings) {
    Run& run = runs.emplace_back(Run{.ids = reading.prompt.ids,
                                     .tokens = impl_->labels(reading.prompt.ids),
                                     .dropped = reading.dropped(),
                                     .source_ids = reading.source.ids,
                                     .source_tokens = impl_->labels(reading.source.ids)});
    for (const HookPoint point : points) {
      reading.probes.push_back(&captures.emplace_back(spec, point, reading.lengths()));
      run.kept[point.name()] = captures.back().array();
    }
    const LogitPlan plan = plan_logits(spec, options.logits, reading.prompt.size());
    if (plan.rows > 0) run.logits = Array({plan.rows, plan.cols});
    batch.push_back(reading.begin(context, plan.outputs));
  }
  model.run(context, batch, [&](const Transformer::Outputs& outputs) {
    store_logits(model, context, outputs, runs[outputs.sequence].logits);
  });
  return runs;
}

}  // namespace clearhead
