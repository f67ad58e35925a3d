// Activation patching, ablation and causal tracing, over any number of cases.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/random.h"
#include "base/system.h"
#include "inspect/ablation.h"
#include "inspect/attribution.h"
#include "inspect/ratio_of_means.h"
#include "inspect/sweep_plan.h"
#include "text/words.h"

namespace clearhead {
namespace {

void check_case(const PatchCase& given, const PatchOptions& options) {
  if (int{given.corrupt.has_value()} + int{options.ablate.has_value()} +
          int{options.noise.has_value()} !=
      1)
    fail(ErrorKind::invalid_argument,
         "give either a corrupt prompt to patch into, or an ablation, or `noise`");
  if (options.noise.has_value() == (given.subject.empty() && given.subject_positions.empty()))
    fail(ErrorKind::invalid_argument, "`noise` and `subject` go together");
  if (options.estimate && options.ablate && given.metric && given.metric->kind == Metric::Kind::kl)
    fail(ErrorKind::invalid_argument,
         "the KL divergence has no gradient on the clean run; leave out `estimate`");
}

void check_options(const PatchOptions& options) {
  if (options.noise && !(*options.noise > 0 && std::isfinite(*options.noise)))
    fail(ErrorKind::invalid_argument, "`noise` is {}, but must be more than 0", *options.noise);
  if (options.samples &&
      (*options.samples < 1 || !(options.noise || options.ablate == Ablation::resample)))
    fail(ErrorKind::invalid_argument,
         "`samples` must be 1 or more, and goes with `noise` or `ablate=resample`");
  if (!options.reference.empty() && options.ablate.value_or(Ablation::zero) == Ablation::zero)
    fail(ErrorKind::invalid_argument,
         "`reference` needs an ablation that reads it, such as `ablate=mean`");
  if (options.estimate && !options.into.empty())
    fail(ErrorKind::invalid_argument,
         "`into` cannot be estimated; leave out `estimate`, or score the edges");
}

/// One case of a sweep.
struct Experiment : PromptPair {
  Experiment(const LoadedModel& model, const PatchCase& given, const PatchOptions& options)
      : PromptPair(model, given, options.position, options.edits), noisy(given.subject_positions) {
    warn_of_missing_spaces(model);
    if (options.noise && model.spec().encoder && model.spec().head.kind == HeadKind::labels) {
      fail(ErrorKind::unsupported,
           "this classifier's decoder reads the text too, so `noise` on its encoder would hide "
           "nothing; give a corrupt prompt");
    }
    const Prompt& text = clean.text();
    for (int& position : noisy)
      position =
          resolve_position(position, text.size() - (model.spec().encoder ? 0 : clean.appended));
    if (!given.subject.empty()) noisy = find_word(text.text, text.tokens, given.subject).front();
    std::ranges::sort(noisy);
    if (!noisy.empty() && !model.spec().encoder) first_change = noisy.front();
  }

  [[nodiscard]] std::unique_ptr<Probe> make_noise(const Spec& spec, double deviation,
                                                  RandomKey key) const {
    const Region region(spec, {.side = spec.reader().side}, {.positions = noisy}, clean.lengths());
    Array noise(region.shape());
    for (size_t i = 0; i < noise.size(); ++i)
      noise.data()[i] = static_cast<float>(deviation * key[i].normal());
    return make_edit(region, EditKind::add, std::make_shared<EditValue>(noise));
  }

  std::vector<int> noisy;
  std::vector<int> positions;  ///< Along the position axis.
};

/// Runs a sweep's cases, and fills in its result.
class Sweeper {
 public:
  Sweeper(const LoadedModel& model, const std::vector<PatchCase>& cases,
          const PatchOptions& options)
      : model_(model),
        cases_(cases),
        options_(options),
        experiments_(prepare()),
        plan_(model.spec(), options, experiments_[0].clean.probes.features()),
        sweep_(model.transformer, plan_.site, plan_.layers, options.into),
        ablation_(model.spec(), sweep_, options, reference_trials(), options.reference.empty()),
        result_{.hook = plan_.name, .by = plan_.by, .layers = plan_.layers} {
    for (size_t i = 0; i < cases.size(); ++i)
      blame_input(i, cases.size(), [&] { choose_positions(i); });
    std::vector<size_t> shape = plan_.shape(most_positions_);
    shape.insert(shape.begin(), cases.size());
    require_memory(
        std::accumulate(shape.begin(), shape.end(), 2.0 * sizeof(float), std::multiplies()),
        "this sweep's result", "choose a `layer`, or fewer prompts");
    result_.effects = Array(shape);
    std::fill_n(result_.effects.data(), result_.effects.size(), NAN);
    for (size_t i = 0; i < cases.size(); ++i) progress_.total += patches_of(i).patches.size();
  }

  Patching run() {
    for (size_t i = 0; i < cases_.size(); ++i) blame_input(i, cases_.size(), [&] { run_case(i); });
    return std::move(result_);
  }

 private:
  [[nodiscard]] std::deque<Experiment> prepare() const {
    std::deque<Experiment> all;
    for (size_t i = 0; i < cases_.size(); ++i) {
      blame_input(i, cases_.size(), [&] {
        check_case(cases_[i], options_);
        all.emplace_back(model_, cases_[i], options_);
      });
    }
    return all;
  }

  std::vector<Trial> reference_trials() {
    std::vector<Trial> trials;
    for (const Input& input : options_.reference) {
      try {
        model_.check(reference_.emplace_back(model_, input, Fit(), cases_[0].target).prompt.ids);
        reference_.back().edit(options_.edits);
      } catch (const Error& error) {
        fail(error.kind(), "reference prompt {}: {}", trials.size(), error.what());
      }
      trials.emplace_back(reference_.back(), 0);
    }
    if (!trials.empty()) return trials;
    for (const Experiment& experiment : experiments_) trials.push_back(experiment.clean_trial());
    return trials;
  }

  void choose_positions(size_t index) {
    Experiment& experiment = experiments_[index];
    const PreparedInput& clean = experiment.clean;
    std::vector<int>& positions = experiment.positions = cases_[index].where;
    for (int& position : positions)
      position = resolve_position(position, clean.extent().prompt.positions(plan_.site));
    if (positions.empty()) {
      positions.resize(clean.lengths().positions(plan_.site));
      std::iota(positions.begin(), positions.end(), 0);
    }
    most_positions_ = std::max(most_positions_, positions.size());
    const bool along_source = Lengths{.source = 1}.positions(plan_.site) == 1;
    std::vector<std::string>& tokens = result_.tokens.emplace_back();
    for (const int position : positions)
      tokens.push_back(model_.label((along_source ? clean.source : clean.prompt).ids[position]));
    (void)resolve_regions(model_.spec(), options_.into, clean.extent(), clean.probes.features());
  }

  [[nodiscard]] SweepPlan::Case patches_of(size_t index) const {
    return plan_.patches(experiments_[index].positions, !cases_[index].where.empty(),
                         most_positions_);
  }

  void run_case(size_t index) {
    Experiment& experiment = experiments_[index];
    const std::unique_ptr<Objective> objective =
        std::move(experiment.objective);  // It may grow large.
    const SweepPlan::Case planned = patches_of(index);
    std::vector<double> sums(planned.patches.size());
    double base_sum = 0;
    int draws = 0;
    const auto run_draw = [&](const Sweep::Base& base, const LayerValues& values, Probe* noise) {
      const auto report = [&](size_t patch, float metric) {
        sums[patch] += metric;
        if (draws == 0) ++progress_.done;
        if (options_.on_progress) options_.on_progress(progress_);
      };
      if (options_.estimate) {
        estimate_patches(model_.transformer, base.trial, noise, *objective, sweep_, values,
                         planned.patches, report);
      } else {
        sweep_.run(base, values, experiment.first_change, planned.patches, *objective, report);
      }
      base_sum += base.metric;
      ++draws;
    };

    const Trial clean = experiment.clean_trial();
    if (options_.ablate) {
      const Sweep::Base base = sweep_.begin(clean, *objective);
      result_.clean.push_back(base.metric);
      ablation_.for_each_draw(index, clean,
                              [&](const LayerValues& values) { run_draw(base, values, nullptr); });
    } else {
      const LayerValues values = sweep_.read(clean, objective.get(), &result_.clean.emplace_back());
      if (experiment.corrupt)
        run_draw(sweep_.begin(experiment.corrupt_trial(), *objective), values, nullptr);
      while (options_.noise && draws < options_.samples.value_or(10)) {
        const auto noise = experiment.make_noise(model_.spec(), *options_.noise,
                                                 RandomKey(options_.seed)[index][draws]);
        run_draw(sweep_.begin(clean, *objective, noise.get()), values, noise.get());
      }
      result_.corrupt.push_back(static_cast<float>(base_sum / draws));
    }
    float* effects = result_.effects.data() + index * (result_.effects.size() / cases_.size());
    for (size_t i = 0; i < sums.size(); ++i)
      effects[planned.cells[i]] = static_cast<float>(sums[i] / draws);
  }

  const LoadedModel& model_;
  const std::vector<PatchCase>& cases_;
  const PatchOptions& options_;
  std::deque<Experiment> experiments_;
  std::deque<PreparedInput> reference_;
  SweepPlan plan_;
  Sweep sweep_;
  AblationValues ablation_;
  Patching result_;
  size_t most_positions_ = 0;
  Progress progress_{"patching"};
};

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
  impl_->require_head(HeadNeed::of_logits("give a metric"));
  if (cases.empty()) fail(ErrorKind::invalid_argument, "there is no prompt to patch");
  check_options(options);
  Patching result = Sweeper(*impl_, cases, options).run();
  if (options.ablate) return result;
  result.recovered = rescale(result);
  warn_of_small_gaps(*impl_, cases, result.clean, result.corrupt,
                     "the share that a patch recovers");
  return result;
}

Patching Patching::mean() const {
  const bool patched = !corrupt.empty();
  if (clean.empty() || effects.shape().empty() || effects.shape()[0] != clean.size() ||
      tokens.empty() || (patched && corrupt.size() != clean.size()))
    fail(ErrorKind::invalid_argument, "the effects do not have a row for each case");
  std::vector<size_t> shape = effects.shape();
  shape[0] = 1;
  const auto average = [](const std::vector<float>& values) {
    return std::vector(values.empty() ? 0 : 1, mean_of(values));
  };
  const auto if_patched = [&] { return patched ? Array(shape) : Array(); };
  Patching result{hook,
                  by,
                  average(clean),
                  average(corrupt),
                  Array(shape),
                  if_patched(),
                  {std::ranges::max(tokens, {}, &std::vector<std::string>::size)},
                  layers,
                  Array(shape),
                  if_patched()};
  const size_t cells = result.effects.size();
  for (size_t cell = 0; cell < cells; ++cell) {
    RatioOfMeans change;
    RatioOfMeans share;
    for (size_t i = 0; i < clean.size(); ++i) {
      const double value = effects.data()[i * cells + cell];
      if (std::isnan(value)) continue;  // A shorter prompt lacks the last positions.
      change.add(value - (patched ? corrupt : clean)[i]);
      if (patched) share.add(value - corrupt[i], double{clean[i]} - corrupt[i]);
    }
    // Only some prompts may count here, so their own metrics' level is left out.
    result.effects.data()[cell] = (patched ? result.corrupt : result.clean)[0] + change.value();
    result.effects_error.data()[cell] = change.error();
    if (!patched) continue;
    result.recovered.data()[cell] = share.value();
    result.recovered_error.data()[cell] = share.error();
  }
  return result;
}

}  // namespace clearhead
