#include "inspect/ablation.h"

#include <algorithm>

#include "base/error.h"
#include "base/random.h"

namespace clearhead {

AblationValues::AblationValues(const Spec& spec, Sweep& sweep, const PatchOptions& options,
                               std::vector<Trial> reference, bool are_cases)
    : spec_(spec),
      sweep_(sweep),
      options_(options),
      reference_(std::move(reference)),
      are_cases_(are_cases) {}

void AblationValues::for_each_draw(size_t index, const Trial& own,
                                   FunctionRef<void(const LayerValues&)> use) {
  if (options_.ablate == Ablation::zero)
    return use(LayerValues(sweep_.layers().back() + 1, Array::scalar(0)));
  if (options_.ablate == Ablation::mean) return use(mean_over_positions(own.lengths()));
  const Lengths lengths = own.extent.prompt;
  const std::vector<int> answer(own.ids.begin() + lengths.tokens, own.ids.end());
  std::vector<const Trial*> trials = of_same_length(index, lengths);
  if (options_.ablate == Ablation::mean_by_position) {
    LayerValues& means = by_length_[{lengths.tokens, lengths.source, answer}];
    if (means.empty()) means = mean_by_position(trials, answer);
    return use(means);
  }
  const RandomKey key = RandomKey(options_.seed)[index];
  for (int draw = 0; draw < options_.samples.value_or(1) && !trials.empty(); ++draw) {
    const auto chosen =
        trials.begin() + static_cast<std::ptrdiff_t>(key[draw].bits() % trials.size());
    use(read(**chosen, answer));
    trials.erase(chosen);
  }
}

std::vector<const Trial*> AblationValues::of_same_length(size_t index, Lengths lengths) const {
  const bool others_only = are_cases_ && options_.ablate == Ablation::resample;
  std::vector<const Trial*> found;
  for (size_t i = 0; i < reference_.size(); ++i) {
    const Lengths own = reference_[i].extent.prompt;
    if (own.tokens == lengths.tokens && own.source == lengths.source &&
        !(others_only && i == index))
      found.push_back(&reference_[i]);
  }
  // The mean of a prompt alone would change nothing.
  if (found.size() > (are_cases_ && !others_only ? 1U : 0U)) return found;
  fail(ErrorKind::invalid_argument,
       "this ablation needs {} of {} tokens, as this one has; add one to `reference`, or use "
       "`ablate=mean`",
       are_cases_ ? "another prompt" : "a reference prompt",
       lengths.source > 0 ? lengths.source : lengths.tokens);
}

LayerValues AblationValues::read(Trial trial, const std::vector<int>& answer) {
  std::vector<int> ids(trial.ids.begin(), trial.ids.begin() + trial.extent.prompt.tokens);
  ids.insert(ids.end(), answer.begin(), answer.end());
  trial.ids = ids;
  return sweep_.read(trial);
}

// A decoder's first position is an attention sink, often a hundred times as large as the others.
LayerValues AblationValues::mean_over_positions(Lengths lengths) {
  const HookPoint site = sweep_.site(0);
  const bool first_apart =
      spec_.stack_on(site.side).causal && Lengths{.tokens = 1}.positions(site) == 1;
  const auto group_of = [&](size_t position) { return first_apart && position == 0 ? 0 : 1; };
  if (means_.empty()) {
    means_.resize(sweep_.layers().back() + 1);
    std::array<float, 2> counts = {};
    for (const Trial& trial : reference_) {
      const LayerValues values = read(trial, {});
      const size_t positions = trial.extent.prompt.positions(site);
      for (size_t position = 0; position < positions; ++position) ++counts[group_of(position)];
      for (const int layer : sweep_.layers()) {
        const size_t width = values[layer].size() / positions;
        for (std::vector<float>& sum : means_[layer]) sum.resize(width);
        for (size_t i = 0; i < values[layer].size(); ++i)
          means_[layer][group_of(i / width)][i % width] += values[layer].data()[i];
      }
    }
    if (counts[1] == 0 && lengths.positions(site) > 1)
      fail(ErrorKind::invalid_argument,
           "the reference prompts have one token each; give longer ones");
    for (auto& groups : means_) {
      for (const size_t group : {0, 1}) {
        for (float& sum : groups[group]) sum /= counts[group];
      }
    }
  }
  LayerValues values(means_.size());
  for (const int layer : sweep_.layers()) {
    values[layer] = Array(Region(spec_, sweep_.site(layer), {}, lengths).shape());
    float* to = values[layer].data();
    for (int position = 0; position < lengths.positions(site); ++position)
      to = std::ranges::copy(means_[layer][group_of(position)], to).out;
  }
  return values;
}

LayerValues AblationValues::mean_by_position(const std::vector<const Trial*>& trials,
                                             const std::vector<int>& answer) {
  LayerValues means(sweep_.layers().back() + 1);
  for (const Trial* trial : trials) {
    const LayerValues values = read(*trial, answer);
    for (const int layer : sweep_.layers()) {
      if (means[layer].size() == 0) means[layer] = Array(values[layer].shape());
      for (size_t i = 0; i < values[layer].size(); ++i)
        means[layer].data()[i] += values[layer].data()[i] / static_cast<float>(trials.size());
    }
  }
  return means;
}

}  // namespace clearhead
