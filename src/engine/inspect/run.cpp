// A plain run of the model, with any hook points kept or edited.
#include <algorithm>
#include <deque>

#include "base/error.h"
#include "base/string_util.h"
#include "base/system.h"
#include "inspect/run_file.h"
#include "loaded/prepared_input.h"

namespace clearhead {
namespace {

/// One input's share of a batch.
struct Entry {
  Entry(const LoadedModel& impl, const Input& input, const RunOptions& options, size_t index)
      : prepared(impl, input, impl.fit(options.truncate, Fit::Keep::start),
                 options.targets.empty() ? options.target : options.targets[index]) {
    const Spec& spec = impl.spec();
    impl.transformer.check(prepared.prompt.ids);
    prepared.edit(options.edits);
    if (!options.edits_each.empty()) prepared.edit(options.edits_each[index]);
    regions = prepared.regions(options.keep);
    for (const Region& region : regions) shapes[region.point().name()] = region.shape();

    if (options.logits == Logits::none || spec.head.kind == HeadKind::none) return;
    outputs = logit_rows = options.logits == Logits::last ? 1 : prepared.prompt.size();
    if (spec.head.kind == HeadKind::labels) {
      try {
        outputs = prepared.prompt.size() - prepared.pooled_from();
        logit_rows = 1;
      } catch (const Error& error) {
        // Its hook points are of use all the same.
        impl.warn(fmt::format("this run has no logits: {}", error.what()));
        outputs = logit_rows = 0;
        return;
      }
    }
    logit_cols = spec.outputs();
    shapes["logits"] = {static_cast<size_t>(logit_rows), static_cast<size_t>(logit_cols)};
  }

  /// All but the arrays.
  [[nodiscard]] Run describe(const LoadedModel& impl) const {
    Run run{.ids = prepared.prompt.ids,
            .tokens = impl.labels(prepared.prompt.ids),
            .dropped = prepared.dropped(),
            .source_ids = prepared.source.ids,
            .source_tokens = impl.labels(prepared.source.ids),
            .origin = impl.info.origin,
            .dtype = impl.runtime.dtype};
    for (const Region& region : regions) {
      const Where& where = region.where();
      if (!where.heads.empty() || !where.positions.empty() || !where.indices.empty())
        run.parts[region.point().name()] = where;
    }
    return run;
  }

  PreparedInput prepared;
  std::vector<Region> regions;
  RunFile::Shapes shapes;
  int outputs = 0;
  int logit_rows = 0;
  int logit_cols = 0;
  Sink logits;
};

void store_logits(const Transformer& model, Context& context, Tensor vectors, const Sink& sink) {
  model.for_each_logits(context, vectors, [&](size_t row, Tensor logits) {
    sink(row * logits.cols, logits.rows, logits.cols,
         [&](Tensor to) { model.backend().copy(logits, to); });
  });
}

void require_one_each(size_t given, size_t inputs, const char* noun) {
  if (given > 0 && given != inputs)
    fail(ErrorKind::invalid_argument, "there are {} inputs, but {} {}", inputs, given, noun);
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
  require_one_each(options.targets.size(), inputs.size(), "targets");
  require_one_each(options.edits_each.size(), inputs.size(), "lists of edits");

  std::deque<Entry> entries;
  std::vector<Run> runs;
  std::vector<RunFile::Shapes> shapes;
  double floats = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    blame_input(i, inputs.size(), [&] { entries.emplace_back(*impl_, inputs[i], options, i); });
    const Entry& entry = entries.back();
    runs.push_back(entry.describe(*impl_));
    shapes.push_back(entry.shapes);
    floats +=
        count_floats(entry.regions) + static_cast<double>(entry.logit_rows) * entry.logit_cols;
  }
  std::optional<OutputClaim> claim;
  std::optional<RunFile> file;
  if (options.save.empty()) {
    require_memory(
        sizeof(float) * floats, "the result",
        "keep fewer hook points, heads or positions, or write them to a file with `save`");
  } else {
    impl_->files.protect(options.save);
    claim.emplace(options.save);
    file.emplace(options.save, runs, shapes);
  }
  const auto sink_for = [&](size_t i, const std::string& name) {
    if (file) return file->sink(i, name);
    return array_sink((name == "logits" ? runs[i].logits : runs[i].kept[name]) =
                          Array(shapes[i][name]));
  };

  // Each source's keys and values are large, so an encoder-decoder's inputs go a few at a time.
  const size_t group = model.spec().encoder ? 8 : inputs.size();
  Context context(model.backend());
  for (size_t first = 0; first < inputs.size(); first += group) {
    std::deque<Capture> captures;
    std::vector<Sequence> batch;
    for (size_t i = first; i < std::min(inputs.size(), first + group); ++i) {
      Entry& entry = entries[i - first];
      for (const Region& region : entry.regions)
        entry.prepared.probes.add(
            captures.emplace_back(region, sink_for(i, region.point().name())));
      if (entry.outputs > 0) entry.logits = sink_for(i, "logits");
      batch.push_back(entry.prepared.begin(context, entry.outputs));
    }
    model.run(context, batch, [&](const Transformer::Outputs& outputs) {
      const bool pools = model.spec().head.kind == HeadKind::labels;
      store_logits(model, context, pools ? model.pool(context, outputs.vectors) : outputs.vectors,
                   entries[outputs.sequence].logits);
    });
    for (size_t i = 0; i < batch.size(); ++i) entries.pop_front();
  }
  if (file) file->commit();
  return runs;
}

Array Model::unembed(const Array& residual) const {
  impl_->require_head(HeadNeed::of_logits("give logits"));
  const Transformer& model = impl_->transformer;
  const Spec& spec = model.spec();
  std::vector<size_t> shape = residual.shape();
  if (shape.empty() || shape.back() != static_cast<size_t>(spec.width)) {
    fail(ErrorKind::invalid_argument,
         "the last axis has {} entries, but must have the model's width, {}",
         shape.empty() ? 0 : shape.back(), spec.width);
  }
  const size_t rows = residual.size() / spec.width;
  shape.back() = spec.outputs();
  require_memory(sizeof(float) * static_cast<double>(rows) * static_cast<double>(shape.back()),
                 "the logits", "give fewer vectors");
  Array logits(shape);
  Array source = residual;

  Context context(model.backend());
  const Tensor stream = context.arena.tensor(static_cast<int>(rows), spec.width);
  model.backend().copy(Tensor::dense(source.data(), stream.rows, stream.cols), stream);
  store_logits(model, context, model.apply_final_norm(context, stream), array_sink(logits));
  return logits;
}

}  // namespace clearhead
