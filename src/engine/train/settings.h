// A run's settings are TrainOptions with the defaults filled in.
#pragma once

#include <string>

#include "clearhead/training.hpp"
#include "formats/json.h"

namespace clearhead {

/// The norms, positions and biases that a family has unless it is varied.
const TrainOptions& family_settings(const std::string& family);

/// Refuses settings that do not go together.
void check_job(const TrainOptions& settings);
/// Whether version 1 of the training state can describe the run.
bool is_of_first_format(const TrainOptions& settings);

/// Fills in the preset's values, and refuses what makes no sense. When fine-tuning, all that
/// describes the model stays unset, and `model_context` bounds the context.
TrainOptions complete_settings(TrainOptions given, int model_context);
/// Then the steps, and what follows from them, once the data has been read.
void complete_schedule(TrainOptions& settings, uint64_t examples_per_epoch);
bool is_snapshot_step(const TrainOptions& settings, int step);

/// Those that are set, as a JSON object.
std::string settings_json(const TrainOptions& settings);
/// Fills the gaps from a saved run. Throws, listing them, if any that are given differ.
TrainOptions resume_settings(TrainOptions given, const Json& saved);

/// Linear warm-up, then cosine decay. `step` is from 0.
double learning_rate_at(const TrainOptions& settings, int step);

}  // namespace clearhead
