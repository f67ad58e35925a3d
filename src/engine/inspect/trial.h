// Prompts and their metric, made ready for a sweep, a gradient or a circuit.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "inspect/objective.h"
#include "loaded/prepared_input.h"

namespace clearhead {

/// One run of a prompt.
struct Trial {
  std::span<const int> source;  ///< Empty unless there is an encoder.
  std::span<const int> ids;
  int row = 0;                 ///< The first position that the metric reads.
  std::vector<Probe*> edits;   ///< The user's.
  std::span<const int> types;  ///< Empty unless it is a pair.
  Extent extent;
  std::span<const HookPoint> features;  ///< Of the autoencoders among the edits.

  Trial(const PreparedInput& input, int row)
      : source(input.source.ids),
        ids(input.prompt.ids),
        row(row),
        edits(input.probes.all()),
        types(input.prompt.types),
        extent(input.extent()),
        features(input.probes.features()) {}

  [[nodiscard]] Lengths lengths() const {
    return {static_cast<int>(ids.size()), static_cast<int>(source.size())};
  }
  /// Its tokens from `position` on.
  [[nodiscard]] Sequence sequence(std::span<Probe* const> probes, int position = 0) const {
    return {.ids = ids.subspan(position),
            .outputs = static_cast<int>(ids.size()) - row,
            .probes = probes,
            .types = types.empty() ? types : types.subspan(position)};
  }
};

/// Runs a trial forward and backward once for each list of probes, all in one batch. Returns each
/// run's metric.
std::vector<float> differentiate(const Transformer& model, const Trial& trial,
                                 std::span<const std::vector<Probe*>> runs, Objective& objective);
/// Throws unless every callback among the trial's edits comes before `points`, as no gradient can
/// pass one.
void require_differentiable(const Spec& spec, const Trial& trial,
                            std::span<const HookPoint> points);

/// As PreparedInput::metric_position, but a function of a tagger's logits needs no position.
int first_metric_row(const LoadedModel& model, const PreparedInput& input, const Metric& metric,
                     std::optional<int> position);
/// Makes a metric ready to be read at `row`, which becomes the first position that it reads. All
/// but the last token of a long answer are appended to the prompt. `position` is the user's.
std::unique_ptr<Objective> bind_metric(const LoadedModel& model, const Metric& metric,
                                       PreparedInput& input, int& row, std::optional<int> position);

/// A clean prompt, its corrupt twin if it has one, and their metric.
struct PromptPair {
  PromptPair(const LoadedModel& model, const PatchCase& given, std::optional<int> position,
             const Edits& edits);

  /// Runs the model, to see whether an answer lacks its space.
  void warn_of_missing_spaces(const LoadedModel& model) const;
  [[nodiscard]] Trial clean_trial() const { return {clean, clean_row}; }
  [[nodiscard]] Trial corrupt_trial() const { return {*corrupt, corrupt_row}; }

  Metric metric;
  PreparedInput clean;
  std::optional<PreparedInput> corrupt;
  int clean_row = 0;
  int corrupt_row = 0;
  std::unique_ptr<Objective> objective;
  int first_change = 0;  ///< The first position at which the last stack may see a difference.
};

/// A ratio that divides by the gap between two metrics makes noise look like a finding if that is
/// small. `cases` name the prompts.
void warn_of_small_gaps(const LoadedModel& model, const std::vector<PatchCase>& cases,
                        std::span<const float> clean, std::span<const float> corrupt,
                        std::string_view ratio);

}  // namespace clearhead
