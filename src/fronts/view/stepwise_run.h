#pragma once

#include "inspect/stepper.h"
#include "view/view_request.h"

namespace clearhead::viewer {

/// A request's text, stepped through a token at a time.
struct StepwiseRun {
  StepwiseRun(const LoadedModel& engine, ViewRequest request);

  ViewRequest view_request;
  Stepper steps;
};

}  // namespace clearhead::viewer
