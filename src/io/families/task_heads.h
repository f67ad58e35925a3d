#pragma once

#include <initializer_list>
#include <string_view>

#include "families/blueprint.h"

namespace clearhead {

/// Which of the `known` class names the checkpoint was saved from; the first if it does not say.
/// Of the family's class for another task, only the ending, such as "ForQuestionAnswering".
std::string_view read_architecture(const Json& config,
                                   std::initializer_list<std::string_view> known);
/// After a family is read: a model that was saved for another task runs without its head.
void read_task_head(const Json& config, Blueprint& blueprint);

/// From the name of a PyTorch class.
LabelScores read_score_function(const Json& name);
/// An encoder's head, by how its class name ends. Heads for other tasks are left out, so those
/// checkpoints run as bare encoders.
HeadSpec read_encoder_head(const Json& config);

}  // namespace clearhead
