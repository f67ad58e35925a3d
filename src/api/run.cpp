#include <algorithm>
#include <deque>
#include <functional>
#include <numeric>

#include "api/impl.h"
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

int logit_rows(Logits logits, size_t tokens) {
  if (logits == Logits::none) return 0;
  return logits == Logits::last ? 1 : static_cast<int>(tokens);
}

double floats_kept(const Spec& spec, const std::vector<HookPoint>& points, size_t tokens) {
  double floats = 0;
  for (const HookPoint point : points) {
    const std::vector<size_t> shape = Capture::shape(spec, point, static_cast<int>(tokens));
    floats += std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies<double>());
  }
  return floats;
}

void store_logits(const Transformer& model, Context& context, const Transformer::Outputs& outputs,
                  Array& array) {
  const Tensor all = Tensor::dense(array.data(), static_cast<int>(array.shape()[0]),
                                   static_cast<int>(array.shape()[1]));
  for (int row = 0; row < outputs.vectors.rows; row += kLogitRows) {
    const ArenaScope scope(context.arena);
    const int rows = std::min(kLogitRows, outputs.vectors.rows - row);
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

  std::vector<Run> runs;
  double floats = 0;
  for (const Input& input : inputs) {
    const Prompt prompt = impl_->prepare(input, impl_->fit(options.truncate, Fit::Keep::start));
    model.check(prompt.ids);
    runs.push_back({prompt.ids, impl_->labels(prompt.ids), {}, {}, prompt.dropped});
    floats += floats_kept(spec, points, prompt.ids.size()) +
              static_cast<double>(spec.vocab) * logit_rows(options.logits, prompt.ids.size());
  }
  require_memory(sizeof(float) * floats, "the result",
                 "keep fewer hook points or only the last logits, or use less text");

  std::deque<Capture> captures;
  std::vector<std::vector<Probe*>> probes(runs.size());
  std::vector<Sequence> batch;
  for (size_t i = 0; i < runs.size(); ++i) {
    Run& run = runs[i];
    for (const HookPoint point : points) {
      probes[i].push_back(&captures.emplace_back(spec, point, static_cast<int>(run.ids.size())));
      run.kept[point.name()] = captures.back().array();
    }
    const int rows = logit_rows(options.logits, run.ids.size());
    if (rows > 0) run.logits = Array({static_cast<size_t>(rows), static_cast<size_t>(spec.vocab)});
    batch.push_back({.ids = run.ids, .outputs = rows, .probes = probes[i]});
  }
  Context context(model.backend());
  model.run(context, batch, [&](const Transformer::Outputs& outputs) {
    store_logits(model, context, outputs, runs[outputs.sequence].logits);
  });
  return runs;
}

}  // namespace clearhead
