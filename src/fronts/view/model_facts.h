#pragma once

#include "clearhead/model.hpp"
#include "view/answer.h"

namespace clearhead::viewer {

/// What the page needs to know of a `Spec` to draw the model.
void describe_model(Answer& out, const Model& model);

}  // namespace clearhead::viewer
