#include "inspect/trial.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "base/error.h"
#include "inspect/hook_order.h"
#include "inspect/metrics.h"
#include "inspect/span_metric.h"

namespace clearhead {
namespace {

Metric metric_of(const PatchCase& given) {
  if (given.metric && (given.answer || given.foil))
    fail(ErrorKind::invalid_argument, "give either an answer or a `metric`, not both");
  if (given.metric) return *given.metric;
  if (!given.answer)
    fail(ErrorKind::invalid_argument, "there is nothing to measure; give an answer or a `metric`");
  return logit_diff({*given.answer}, given.foil ? std::vector{*given.foil} : std::vector<Input>());
}

void check_metric(const Spec& spec, const Metric& metric) {
  using Kind = Metric::Kind;
  const bool takes_answers = metric.kind != Kind::kl && metric.kind != Kind::function;
  if (takes_answers && metric.answers.empty())
    fail(ErrorKind::invalid_argument, "the metric has no answer");
  if (metric.kind == Kind::logprob && metric.answers.size() + metric.foils.size() > 1)
    fail(ErrorKind::invalid_argument,
         "logprob takes one answer and no foil; for sets, use prob-diff");
  if (metric.kind == Kind::function && !metric.function)
    fail(ErrorKind::invalid_argument, "the metric has no function");
  const bool has_softmax = spec.head.kind == HeadKind::span ||
                           (spec.head.label_scores == LabelScores::softmax && spec.outputs() > 1);
  if (!has_softmax && metric.kind != Kind::logit_diff && metric.kind != Kind::function)
    fail(ErrorKind::invalid_argument,
         "this model's labels share no probability, so measure their logits");
}

bool reads_every_row(const Spec& spec, const Metric& metric) {
  return metric.kind == Metric::Kind::function && spec.head.kind != HeadKind::labels;
}

/// Each once, as they are a set.
std::vector<int> ids_of_set(const LoadedModel& model, const std::vector<Input>& tokens,
                            std::string_view role, const Prompt& prompt, int row) {
  std::set<int> ids;
  for (const Input& token : tokens) ids.insert(model.output_id(token, role, prompt, row));
  return {ids.begin(), ids.end()};
}

std::vector<int> ids_of_answer(const LoadedModel& model, const Input& answer, const Prompt& prompt,
                               int row) {
  if (model.spec().head.kind != HeadKind::next_token)
    return {model.output_id(answer, "answer", prompt, row)};
  if (answer.text() != nullptr) require_utf8(*answer.text(), "the answer");
  std::vector<int> ids =
      answer.ids() != nullptr ? *answer.ids() : model.answer_ids(*answer.text(), prompt, row);
  if (ids.size() < 2) return {model.output_id(answer, "answer", prompt, row)};
  if (row != prompt.size() - 1)
    fail(ErrorKind::invalid_argument,
         "an answer of several tokens must follow the prompt's end; leave out `position`");
  if (answer.text() != nullptr &&
      std::ranges::count(ids, model.require_tokenizer().special("unk_token")) > 0)
    fail(ErrorKind::invalid_argument,
         "a part of the answer {} is not in the vocabulary; choose another", quote(*answer.text()));
  model.transformer.check_ids(ids);
  return ids;
}

}  // namespace

int first_metric_row(const LoadedModel& model, const PreparedInput& input, const Metric& metric,
                     std::optional<int> position) {
  const bool is_free =
      model.spec().head.kind == HeadKind::token_labels && reads_every_row(model.spec(), metric);
  return is_free ? 0 : input.metric_position(position);
}

std::vector<float> differentiate(const Transformer& model, const Trial& trial,
                                 std::span<const std::vector<Probe*>> runs, Objective& objective) {
  std::vector<Sequence> sources;
  std::vector<Sequence> batch;
  for (const std::vector<Probe*>& probes : runs) {
    sources.push_back({.ids = trial.source, .probes = probes});
    batch.push_back(trial.sequence(probes));
  }
  Tape tape(model.backend());
  Context context(model.backend());
  context.tape = &tape;
  return differentiate(model, context, sources, batch, std::vector(runs.size(), &objective));
}

void require_differentiable(const Spec& spec, const Trial& trial,
                            std::span<const HookPoint> points) {
  const HookOrder order(spec);
  for (std::ptrdiff_t place = 0; place < std::ssize(trial.edits); ++place) {
    if (trial.edits[place]->passes_gradient()) continue;
    const HookPoint callback = trial.edits[place]->point();
    for (const HookPoint point : points) {
      // Grids and heads' inputs are worked out again in the backward pass, which a callback cannot
      // be.
      const bool is_replayed =
          point.is_grid() || (point.site >= Site::q_input && point.site <= Site::v_input);
      const bool in_one_step = point == callback || (point.is_grid() && callback.is_grid() &&
                                                     point.layer == callback.layer);
      if (in_one_step ? !is_replayed
                      : order.of(point, trial.edits) > order.of(callback, trial.edits, place))
        continue;
      fail(ErrorKind::unsupported,
           "a gradient cannot pass through the callback at {} to {}; use replace, add or scale, or "
           "take it further on",
           callback.name(), point.name());
    }
  }
}

std::unique_ptr<Objective> bind_metric(const LoadedModel& model, const Metric& metric,
                                       PreparedInput& input, int& row,
                                       std::optional<int> position) {
  check_metric(model.spec(), metric);
  const HeadKind head = model.spec().head.kind;
  if (head == HeadKind::span && metric.kind != Metric::Kind::function)
    return bind_span_metric(model, metric, input, position).objective;
  const Prompt& prompt = input.prompt;
  const bool is_phrase = metric.kind == Metric::Kind::logprob;
  const std::vector<int> answers = is_phrase
                                       ? ids_of_answer(model, metric.answers[0], prompt, row)
                                       : ids_of_set(model, metric.answers, "answer", prompt, row);
  const std::vector<int> foils = ids_of_set(model, metric.foils, "foil", prompt, row);
  if (is_phrase) input.append(std::span(answers).first(answers.size() - 1));
  if (reads_every_row(model.spec(), metric)) row = 0;
  const int all_rows = head == HeadKind::labels ? 1 : prompt.size();
  return make_objective(model.transformer, metric, answers, foils, all_rows);
}

PromptPair::PromptPair(const LoadedModel& model, const PatchCase& given,
                       std::optional<int> position, const Edits& edits)
    : metric(metric_of(given)), clean(model, given.clean, {}, given.target) {
  model.check(clean.prompt.ids);
  clean_row = first_metric_row(model, clean, metric, position);
  if (given.corrupt) {
    corrupt.emplace(model, *given.corrupt, Fit(), given.target);
    model.check(corrupt->prompt.ids);
    const std::vector<int>& a = clean.text().ids;
    const std::vector<int>& b = corrupt->text().ids;
    const auto same = static_cast<int>(std::ranges::mismatch(a, b).in1 - a.begin());
    if (a.size() != b.size()) {
      fail(ErrorKind::invalid_argument,
           "the clean prompt has {} tokens and the corrupt one {}, but they must have as many; "
           "they part at position {}, as the tokenize command shows",
           a.size(), b.size(), same);
    }
    corrupt_row = reads_every_row(model.spec(), metric) ? 0 : corrupt->metric_position(position);
    first_change = model.spec().encoder ? 0 : same;
  }
  objective = bind_metric(model, metric, clean, clean_row, position);
  clean.edit(edits);
  if (!corrupt) return;
  corrupt->append(std::span(clean.prompt.ids).subspan(corrupt->prompt.size()));
  corrupt->edit(edits);
}

void PromptPair::warn_of_missing_spaces(const LoadedModel& model) const {
  if (clean.appended > 0) return;
  const auto only = [](const std::vector<Input>& tokens) {
    return tokens.size() == 1 ? std::optional(tokens[0]) : std::nullopt;
  };
  warn_of_missing_space(model, clean, clean_row, only(metric.answers), only(metric.foils));
}

void warn_of_small_gaps(const LoadedModel& model, const std::vector<PatchCase>& cases,
                        std::span<const float> clean, std::span<const float> corrupt,
                        std::string_view ratio) {
  constexpr float kLeastGap = 0.1F;  // As a share of the mean gap, and of the metric's unit.
  const Metric::Kind kind = metric_of(cases[0]).kind;
  const float unit = kind == Metric::Kind::logit_diff || kind == Metric::Kind::logprob ? 1 : 0.01F;
  std::vector<float> gaps(clean.size());
  std::ranges::transform(clean, corrupt, gaps.begin(),
                         [](float a, float b) { return std::abs(a - b); });
  const float mean =
      std::accumulate(gaps.begin(), gaps.end(), 0.0F) / static_cast<float>(gaps.size());
  const auto is_small = [&](float gap) { return gap < kLeastGap * std::max(mean, unit); };
  const auto first = std::ranges::find_if(gaps, is_small);
  if (first == gaps.end()) return;
  const std::string* text = cases[first - gaps.begin()].clean.text();
  const std::string where =
      gaps.size() == 1
          ? ""
          : fmt::format(" in case {}{} ({} of the {} are like it)", first - gaps.begin(),
                        text != nullptr ? ", " + quote(*text) : "",
                        std::ranges::count_if(gaps, is_small), gaps.size());
  model.warn(
      fmt::format("the clean and corrupt metrics differ by only {:.3f}{}, so {} means little there",
                  *first, where, ratio));
}

}  // namespace clearhead
