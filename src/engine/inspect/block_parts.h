// Small parts of a block, worked out on the host, for those who explain a run step by step.
#pragma once

#include <span>
#include <vector>

#include "loaded/loaded_model.h"

namespace clearhead {

const BlockWeights& block_weights(const LoadedModel& model, const StackSpec& stack, int layer);
/// The weights of those outputs, end to end.
std::vector<float> weight_rows(const LoadedModel& model, const Matrix& matrix,
                               std::span<const int> outputs);
/// What a norm's gain and bias make of a vector that is normalised already.
std::vector<float> apply_gain(const LoadedModel& model, const NormWeights& norm,
                              std::span<const float> normalized);
std::vector<float> activate(Activation activation, std::vector<float> values);

}  // namespace clearhead
