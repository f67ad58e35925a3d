// How a model knows where a token stands.
#pragma once

#include <vector>

#include "loaded/loaded_model.h"

namespace clearhead {

/// [position, width]: the vectors that are added at those positions, in the stack that reads texts.
Array position_vectors(const LoadedModel& model, std::vector<int> positions);
/// [distance, head]: what is added to the score of a key that lies so far after its query.
Array distance_biases(const LoadedModel& model, const StackSpec& stack, std::vector<int> distances);
/// [position, width]: the final vectors of the stack that reads texts, with its positions or its
/// mask left on, or taken away.
Array read_with(const LoadedModel& model, const std::vector<int>& ids, bool positions, bool mask);

}  // namespace clearhead
