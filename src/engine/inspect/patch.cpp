#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>

#include "base/error.h"
#include "base/string_util.h"
#include "inspect/attribution.h"
#include "inspect/sweep.h"
#include "loaded/prepared_input.h"

namespace clearhead {
namespace {

/// The hook point in layer 0.
HookPoint resolve_site(const Spec& spec, std::string site) {
  const auto strip = [&](std::string_view prefix) {
    if (!site.starts_with(prefix)) return false;
    site.erase(0, prefix.size());
    return true;
  };
  const std::string given = site;
  Side side = spec.stack.side;
  if (spec.encoder && strip("encoder.")) side = Side::encoder;
  strip(spec.encoder ? "decoder." : "blocks.");
  strip("*.");
  const std::map<std::string, std::string> shorthands = {{"head", "attn.hook_z"},
                                                         {"cross.head", "cross_attn.hook_z"},
                                                         {"resid", "hook_resid_pre"},
                                                         {"mlp", "hook_mlp_out"}};
  if (shorthands.contains(site)) site = shorthands.at(site);

  std::vector<std::string> known = {"head", "resid", "mlp"};
  for (const HookPoint point : hook_points(spec)) {
    if (point.layer != 0 || point.side != side) continue;
    known.push_back(point.name().substr(point.name().find(".0.") + 3));
    if (known.back() == site) return point;
  }
  const auto longer =
      std::ranges::find_if(known, [&](const std::string& name) { return name.ends_with(site); });
  fail(ErrorKind::invalid_argument,
       "there is no site {}; a sweep takes head, resid, mlp or a hook inside the block, and the "
       "nearest is {}",
       quote(given), quote(longer != known.end() ? *longer : nearest(site, known)));
}

/// One prompt of a case.
struct CasePrompt {
  CasePrompt(const LoadedModel& impl, const Input& input, const PatchCase& given,
             const PatchOptions& options)
      : prepared(impl, input, {}, given.target) {
    impl.transformer.check(prepared.prompt.ids);
    prepared.edit(options.edits);
  }

  [[nodiscard]] Trial trial() const {
    return {prepared.source.ids, prepared.prompt.ids, row, prepared.probes.all(),
            prepared.prompt.types};
  }
  [[nodiscard]] const Prompt& text() const {
    return prepared.source.ids.empty() ? prepared.prompt : prepared.source;
  }

  PreparedInput prepared;
  int row = 0;
};

Goal choose_goal(const LoadedModel& impl, const PatchCase& given, const Prompt& prompt) {
  if (!given.answer) fail(ErrorKind::invalid_argument, "a sweep needs an answer to measure");
  const auto id_of = [&](const Input& token, std::string_view role) {
    return impl.output_id(token, role, prompt, prompt.size() - 1);
  };
  return {.answer = id_of(*given.answer, "answer"),
          .foil = given.foil ? std::optional(id_of(*given.foil, "foil")) : std::nullopt};
}

struct Experiment {
  Experiment(const LoadedModel& impl, const PatchCase& given, const PatchOptions& options)
      : clean(impl, given.clean, given, options),
        goal(choose_goal(impl, given, clean.prepared.prompt)),
        metric(impl.transformer, goal.answer, goal.foil) {
    if (given.corrupt.has_value() == options.ablate.has_value()) {
      fail(ErrorKind::invalid_argument,
           "give either a corrupt prompt to patch into, or an ablation");
    }
    clean.row = impl.metric_position(clean.prepared.prompt, options.position);
    warn_of_missing_space(impl, clean.prepared, clean.row, given.answer, given.foil);
    if (!given.corrupt) return;
    CasePrompt& other = corrupt.emplace(impl, *given.corrupt, given, options);
    const std::vector<int>& a = clean.text().ids;
    const std::vector<int>& b = other.text().ids;
    const auto same = static_cast<int>(std::ranges::mismatch(a, b).in1 - a.begin());
    if (a.size() != b.size()) {
      fail(ErrorKind::invalid_argument,
           "the clean prompt has {} tokens and the corrupt one {}, but they must have as many; "
           "they part at position {}, as the tokenize command shows",
           a.size(), b.size(), same);
    }
    other.row = impl.metric_position(other.prepared.prompt, options.position);
    first_change = impl.spec().encoder ? 0 : same;
  }

  CasePrompt clean;
  std::optional<CasePrompt> corrupt;
  Goal goal;
  Metric metric;
  int first_change = 0;
};

/// An activation's mean over every position of every clean prompt. A decoder's first position has a
/// mean of its own: it is an attention sink, often a hundred times as large as the others.
class MeanValues {
 public:
  MeanValues(Sweep& sweep, const std::deque<Experiment>& experiments, bool first_apart)
      : first_apart_(first_apart), sums_(sweep.layers()) {
    for (const Experiment& experiment : experiments) {
      Trial trial = experiment.clean.trial();
      sweep.measure(&trial, nullptr, experiment.metric);
      const size_t positions = shapes_.emplace_back(trial.values[0].array().shape())[0];
      for (size_t position = 0; position < positions; ++position) ++counts_[group_of(position)];
      for (size_t layer = 0; layer < sums_.size(); ++layer)
        add(trial.values[layer].array(), sums_[layer]);
    }
  }

  /// For each layer, what replaces the activations of that case.
  [[nodiscard]] std::vector<Array> of_case(size_t index) const {
    std::vector<Array> layers;
    for (const Sums& sums : sums_) {
      std::vector<size_t> shape = shapes_[index];
      const size_t width = sums[0].size();
      if (shape.size() == 2) shape[1] = width;  // An MLP's may differ from layer to layer.
      Array& means = layers.emplace_back(shape);
      for (size_t i = 0; i < means.size(); ++i) {
        const size_t group = group_of(i / width);
        means.data()[i] = sums[group][i % width] / counts_[group];
      }
    }
    return layers;
  }

 private:
  using Sums = std::array<std::vector<float>, 2>;

  [[nodiscard]] size_t group_of(size_t position) const {
    return first_apart_ && position == 0 ? 1 : 0;
  }

  void add(const Array& values, Sums& sums) const {
    const size_t width = values.size() / values.shape()[0];
    for (std::vector<float>& sum : sums) sum.resize(width);
    for (size_t i = 0; i < values.size(); ++i)
      sums[group_of(i / width)][i % width] += values.data()[i];
  }

  bool first_apart_;
  std::vector<Sums> sums_;
  std::array<float, 2> counts_ = {};
  std::vector<std::vector<size_t>> shapes_;  // Of each case's activation.
};

/// `recovered` divides by each case's gap, so a small one makes noise look like a finding.
void warn_of_small_gaps(const LoadedModel& model, const Patching& result) {
  constexpr float kLeastGap = 0.1F;  // In logits, and as a share of the mean gap.
  std::vector<float> gaps(result.clean.size());
  std::ranges::transform(result.clean, result.corrupt, gaps.begin(),
                         [](float a, float b) { return std::abs(a - b); });
  const float mean =
      std::accumulate(gaps.begin(), gaps.end(), 0.0F) / static_cast<float>(gaps.size());
  const auto is_small = [&](float gap) { return gap < kLeastGap * std::max(mean, 1.0F); };
  const auto first = std::ranges::find_if(gaps, is_small);
  if (first == gaps.end()) return;
  const std::string where =
      gaps.size() == 1 ? ""
                       : fmt::format(" in case {} ({} of the {} are like it)", first - gaps.begin(),
                                     std::ranges::count_if(gaps, is_small), gaps.size());
  model.warn(
      fmt::format("the clean and corrupt metrics differ by only {:.3f}{}, so the share that a "
                  "patch recovers means little there",
                  *first, where));
}

Array rescale(const Patching& result) {
  Array recovered(result.effects.shape());
  const size_t each = recovered.size() / result.clean.size();
  for (size_t i = 0; i < recovered.size(); ++i) {
    const float gap = result.clean[i / each] - result.corrupt[i / each];
    recovered.data()[i] =
        gap == 0 ? NAN : (result.effects.data()[i] - result.corrupt[i / each]) / gap;
  }
  return recovered;
}

}  // namespace

Patching Model::patch(const std::vector<PatchCase>& cases, const PatchOptions& options) const {
  impl_->require_head({HeadKind::next_token, HeadKind::masked_token, HeadKind::labels},
                      "give a metric", "openai-community/gpt2");
  if (cases.empty()) fail(ErrorKind::invalid_argument, "there is no prompt to patch");
  if (options.estimate) require_differentiable(options.edits);
  const HookPoint site = resolve_site(impl_->spec(), options.site);
  const bool has_heads = hook_shape(impl_->spec(), site).heads > 0;
  Patching result{.hook = replace_all(site.name(), ".0.", ".*."),
                  .by = options.by.value_or(has_heads ? PatchAxis::head : PatchAxis::position)};
  if (result.by == PatchAxis::head && !has_heads)
    fail(ErrorKind::invalid_argument, "{} has no heads; sweep it by position", result.hook);
  if (options.ablate == Ablation::mean && site.is_grid())
    fail(ErrorKind::invalid_argument, "{} has no mean over positions; ablate attn.hook_z",
         result.hook);

  Sweep sweep(impl_->transformer, site, result.by == PatchAxis::head);
  std::deque<Experiment> experiments;
  size_t columns = 0;
  Progress progress{"patching"};
  const bool along_source = Lengths{.tokens = 0, .source = 1}.positions(site) == 1;
  for (size_t i = 0; i < cases.size(); ++i) {
    blame_input(i, cases.size(), [&] { experiments.emplace_back(*impl_, cases[i], options); });
    const PreparedInput& clean = experiments.back().clean.prepared;
    columns = std::max<size_t>(columns, sweep.columns(clean.lengths()));
    progress.total += uint64_t{1} * sweep.layers() * sweep.columns(clean.lengths());
    result.tokens.push_back(impl_->labels(along_source ? clean.source.ids : clean.prompt.ids));
  }
  result.effects = Array({cases.size(), static_cast<size_t>(sweep.layers()), columns});
  std::fill_n(result.effects.data(), result.effects.size(), NAN);

  std::optional<MeanValues> means;
  if (options.ablate == Ablation::mean)
    means.emplace(sweep, experiments, impl_->spec().stack_on(site.side).causal && !along_source);
  std::vector<Array> values(sweep.layers(), Array::scalar(0));
  float* effects = result.effects.data();
  for (size_t i = 0; i < experiments.size(); ++i) {
    const Experiment& experiment = experiments[i];
    if (means) values = means->of_case(i);
    Trial donor = experiment.clean.trial();
    Trial base = experiment.corrupt ? experiment.corrupt->trial() : experiment.clean.trial();
    sweep.measure(experiment.corrupt ? &donor : nullptr, &base, experiment.metric);
    result.clean.push_back(experiment.corrupt ? donor.metric : base.metric);
    if (experiment.corrupt) result.corrupt.push_back(base.metric);
    std::ranges::transform(donor.values, values.begin(), &Capture::array);
    const auto report = [&](int layer, int column, float metric) {
      effects[layer * columns + column] = metric;
      ++progress.done;
      if (options.on_progress) options.on_progress(progress);
    };
    if (options.estimate) {
      estimate_patches(impl_->transformer, base, experiment.goal, site,
                       result.by == PatchAxis::head, values, report);
    } else {
      sweep.run(base, values, experiment.first_change, experiment.metric, report);
    }
    effects += sweep.layers() * columns;
  }
  if (options.ablate) return result;
  result.recovered = rescale(result);
  warn_of_small_gaps(*impl_, result);
  return result;
}

}  // namespace clearhead
