// Turning a checkpoint into a classifier, and scoring that.
#pragma once

#include "base/random.h"
#include "clearhead/training.hpp"
#include "families/blueprint.h"
#include "formats/safetensors.h"

namespace clearhead {

/// The name that a planned tensor has in transformers' class with a head.
std::string full_tensor_name(const Blueprint& blueprint, Role role, const std::string& name);

/// The tensors of the classifier that `config` describes, from those of its base. What the base
/// lacks of the head is drawn at random, as is the last matrix unless `keeps_labels`.
TensorIndex classifier_tensors(const Json& config, const TensorIndex& base, bool keeps_labels,
                               RandomKey key);

/// Fills in the accuracy and F1 from the confusion table.
void score_confusion(Evaluation& evaluation);
void warn_if_guessing(const Evaluation& evaluation, const LoadOptions& options);

}  // namespace clearhead
