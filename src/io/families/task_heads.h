#pragma once

#include <initializer_list>
#include <string_view>

#include "families/blueprint.h"

namespace clearhead {

/// Which of the `known` class names the checkpoint was saved from; the first if it does not say.
/// Of the family's class for another task, only the ending, such as "ForQuestionAnswering".
std::string_view read_architecture(const Json& config,
                                   std::initializer_list<std::string_view> known);
/// After a family is read: gives a model that was saved for a task that task's head. If clearhead
/// lacks the head, the model runs without one.
void read_task_head(const Json& config, Blueprint& blueprint);

/// From the name of a PyTorch class.
LabelScores read_score_function(const Json& name);
/// Names the outputs of a task's head, whose kind is set, and says how they become scores.
void read_head_labels(const Json& config, HeadSpec& head);
/// The kind of an encoder's head, if it fills in masks or classifies texts.
HeadSpec read_encoder_head(const Json& config);

}  // namespace clearhead
