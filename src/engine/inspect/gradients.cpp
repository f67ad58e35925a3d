// The methods that run a model backwards: gradients and attribute.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <deque>

#include "base/error.h"
#include "base/system.h"
#include "inspect/attribution.h"
#include "inspect/metrics.h"
#include "inspect/span_metric.h"

namespace clearhead {
namespace {

/// An input, and the metric that is taken of it.
struct GradientSetup {
  GradientSetup(const LoadedModel& model, const Input& input, const GradientOptions& options)
      : impl(model),
        prepared(model, input, model.fit(options.truncate, Fit::Keep::start), options.target,
                 options.measure == Measure::loss) {
    impl.require_head(HeadNeed::of_logits("give a metric"));
    impl.transformer.check(prepared.prompt.ids);
    const bool is_loss = options.measure == Measure::loss;
    const bool of_all_rows = options.logit_gradients || is_loss;
    const bool names_measure = options.measure != Measure::logit;
    if ((of_all_rows && (options.answer || options.foil || options.position || options.metric)) ||
        (options.logit_gradients && names_measure) ||
        (options.metric && (options.answer || options.foil || names_measure)))
      fail(ErrorKind::invalid_argument,
           "give only one of an answer with its position, a `metric`, the loss, and "
           "logit_gradients");
    if (!of_all_rows) {
      const bool chosen = options.position && impl.spec().head.kind == HeadKind::next_token;
      row = chosen ? resolve_position(*options.position, prepared.prompt.size())
                   : first_metric_row(impl, prepared, options.metric.value_or(Metric()),
                                      options.position);
    } else if (impl.spec().head.kind == HeadKind::labels) {
      row = prepared.pooled_from();
    }
    if (options.metric) use_metric(*options.metric, options.position, !options.edits.empty());
    prepared.edit(options.edits);
    if (options.logit_gradients) {
      check_gradients(*options.logit_gradients);
      objective = make_weighted_logits(*options.logit_gradients);
    } else if (is_loss) {
      check_loss();
      const std::vector<int>& ids = prepared.prompt.ids;
      objective =
          make_logprob_sum({ids.begin() + 1, ids.end()}, -1.0 / (prepared.prompt.size() - 1));
    } else if (!options.metric) {
      impl.spec().head.kind == HeadKind::span ? choose_span(options) : choose_answer(options);
    }
  }

  /// Before the edits, as a divergence is from the run without them.
  void use_metric(const Metric& metric, std::optional<int> position, bool edited) {
    objective = bind_metric(impl, metric, prepared, row, position);
    if (metric.kind != Metric::Kind::kl) return;
    if (!edited)
      fail(ErrorKind::invalid_argument,
           "without `edits` the KL divergence is 0, and so is its gradient");
    Context context(impl.transformer.backend());
    const Sequence sequence = prepared.begin(context, prepared.prompt.size() - row);
    (void)measure(impl.transformer, context, {&sequence, 1}, std::vector{objective.get()});
  }

  void choose_span(const GradientOptions& options) {
    const bool is_logit = options.foil || options.measure == Measure::logit;
    Metric metric{is_logit ? Metric::Kind::logit_diff : Metric::Kind::logprob};
    if (options.answer) metric.answers = {*options.answer};
    if (options.foil) metric.foils = {*options.foil};
    SpanMetric bound = bind_span_metric(impl, metric, prepared, options.position);
    objective = std::move(bound.objective);
    answer = bound.answer;
  }

  void choose_answer(const GradientOptions& options) {
    if (options.measure == Measure::logprob && impl.spec().outputs() == 1) {
      fail(ErrorKind::invalid_argument,
           "the model has one label, whose log-probability is always 0; use `measure=logit`");
    }
    std::vector<int> foils;
    if (options.foil) foils = {impl.output_id(*options.foil, "foil", prepared.prompt, row)};

    const Transformer& model = impl.transformer;
    Context context(model.backend());
    Distribution distribution;
    const Sequence sequence = prepared.begin(context, prepared.prompt.size() - row);
    model.run(context, {&sequence, 1}, [&](const Transformer::Outputs& outputs) {
      distribution.compute(model, context, model.pool(context, outputs.vectors));
    });
    const int id = options.answer ? impl.output_id(*options.answer, "answer", prepared.prompt, row)
                                  : impl.likeliest(distribution, 1).front().id;
    answer = impl.candidate(distribution, id);
    warn_of_missing_space(impl, prepared, row, options.answer, options.foil);
    const bool is_logit = options.foil || options.measure == Measure::logit;
    objective = make_objective(model, {is_logit ? Metric::Kind::logit_diff : Metric::Kind::logprob},
                               {id}, foils, 1);
  }

  void check_gradients(const Array& gradients) const {
    if (!std::all_of(gradients.data(), gradients.data() + gradients.size(),
                     [](float x) { return std::isfinite(x); }))
      fail(ErrorKind::invalid_argument, "logit_gradients holds a number that is not finite");
    const std::vector<size_t>& shape = gradients.shape();
    const size_t rows = impl.spec().head.kind == HeadKind::labels ? 1 : prepared.prompt.size();
    const size_t cols = impl.spec().outputs();
    if (shape == std::vector{rows, cols}) return;
    fail(ErrorKind::invalid_argument,
         "logit_gradients has shape [{}], but the logits have [{}, {}]", fmt::join(shape, ", "),
         rows, cols);
  }

  void check_loss() const {
    impl.require_head({HeadKind::next_token}, "give a text's loss", "openai-community/gpt2");
    if (prepared.prompt.size() < 2)
      fail(ErrorKind::invalid_argument, "a loss needs {}",
           impl.spec().encoder ? "a target" : "two tokens or more");
  }

  [[nodiscard]] Trial trial() const { return {prepared, row}; }

  [[nodiscard]] Attributed tokens_of(const Prompt& prompt, Side side) const {
    Attributed stack{{impl.spec(), {.side = side}, {}, prepared.lengths()},
                     std::vector<bool>(prompt.size())};
    const LoadedTokenizer* tokenizer = impl.tokenizer.get();
    for (int i = 0; i < prompt.size(); ++i) {
      const bool opens = i == 0 && (side == Side::decoder || impl.bos);
      stack.held[i] =
          opens || (tokenizer != nullptr && tokenizer->pipeline().is_special(prompt.ids[i]));
    }
    return stack;
  }

  const LoadedModel& impl;
  PreparedInput prepared;
  int row = 0;
  std::unique_ptr<Objective> objective;
  std::optional<Candidate> answer;
};

int baseline_token(const LoadedModel& impl, const Input& given) {
  const std::vector<int> ids =
      given.ids() != nullptr ? *given.ids()
                             : ids_of(impl.require_tokenizer().pipeline().encode(*given.text()));
  if (ids.size() != 1)
    fail(ErrorKind::invalid_argument, "the baseline must be one token, but is {}", ids.size());
  impl.transformer.check_ids(ids);
  return ids[0];
}

/// Unset is the mean of all tokens' vectors. From there, T5's metric swings too wildly to
/// integrate.
std::optional<int> usual_baseline(const LoadedModel& impl) {
  const LoadedTokenizer* tokenizer = impl.tokenizer.get();
  const std::optional<int> unknown =
      impl.spec().encoder && tokenizer != nullptr ? tokenizer->special("unk_token") : std::nullopt;
  return unknown < impl.spec().vocab ? unknown : std::nullopt;
}

}  // namespace

Gradients Model::gradients(const Input& input, const GradientOptions& options) const {
  if (options.keep.empty()) fail(ErrorKind::invalid_argument, "name the hook points in `keep`");
  const GradientSetup setup(*impl_, input, options);
  const PreparedInput& prepared = setup.prepared;
  const std::vector<Region> regions = prepared.regions(options.keep);
  std::vector<HookPoint> points(regions.size());
  std::ranges::transform(regions, points.begin(), &Region::point);
  require_differentiable(impl_->spec(), setup.trial(), points);
  require_memory(2 * sizeof(float) * count_floats(regions), "the result",
                 "keep fewer hook points, heads or positions");
  std::deque<GradientCapture> captures;
  std::vector<Probe*> probes = prepared.probes.all();
  for (const Region& region : regions) probes.push_back(&captures.emplace_back(region));

  Gradients result{prepared.prompt.ids, impl_->labels(prepared.prompt.ids), setup.answer};
  result.metric =
      differentiate(impl_->transformer, setup.trial(), {&probes, 1}, *setup.objective).front();
  result.dropped = prepared.dropped();
  for (const GradientCapture& capture : captures) {
    result.kept[capture.point().name()] = capture.values();
    result.gradients[capture.point().name()] = capture.gradients();
  }
  return result;
}

Attribution Model::attribute(const Input& input, const AttributeOptions& options) const {
  const Spec& spec = impl_->spec();
  const bool integrates = options.method == AttributionMethod::integrated_gradients;
  if (options.steps < 1 || options.steps > 100'000)
    fail(ErrorKind::invalid_argument, "steps is {}, but must be from 1 to 100000", options.steps);
  if (options.baseline && !integrates)
    fail(ErrorKind::invalid_argument, "only integrated gradients have a baseline");
  const std::optional<int> baseline =
      options.baseline ? baseline_token(*impl_, *options.baseline) : usual_baseline(*impl_);
  const bool ends_in_softmax =
      (spec.head.label_scores == LabelScores::softmax || spec.head.kind == HeadKind::span) &&
      !options.foil;
  const Measure measure = options.measure.value_or(
      ends_in_softmax && !options.metric ? Measure::logprob : Measure::logit);
  const GradientSetup setup(*impl_, input,
                            {.answer = options.answer,
                             .foil = options.foil,
                             .measure = measure,
                             .position = options.position,
                             .target = options.target,
                             .truncate = options.truncate,
                             .edits = options.edits,
                             .metric = options.metric});
  const PreparedInput& prepared = setup.prepared;

  std::vector<Attributed> stacks = {setup.tokens_of(prepared.prompt, spec.stack.side)};
  if (spec.encoder) stacks.push_back(setup.tokens_of(prepared.source, Side::encoder));
  const Trial trial = setup.trial();
  for (const Probe* edit : trial.edits) {
    if (edit->passes_gradient()) continue;
    fail(ErrorKind::unsupported,
         "a gradient cannot pass through the callback at {}; use replace, add or scale",
         edit->point().name());
  }
  Attributor attributor(impl_->transformer, trial, *setup.objective, stacks);
  Attribution result{.ids = prepared.prompt.ids,
                     .tokens = impl_->labels(prepared.prompt.ids),
                     .source_ids = prepared.source.ids,
                     .source_tokens = impl_->labels(prepared.source.ids),
                     .answer = setup.answer,
                     .measure = measure,
                     .metric = attributor.multiply(),
                     .dropped = prepared.dropped()};
  if (integrates)
    result.baseline_metric = attributor.integrate(baseline, options.steps, options.on_progress);
  result.scores = stacks[0].scores;
  if (spec.encoder) result.source_scores = stacks[1].scores;
  return result;
}

}  // namespace clearhead
