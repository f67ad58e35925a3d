#include "view/stepwise_run.h"

#include <algorithm>

#include "base/error.h"

namespace clearhead::viewer {
namespace {

Stepper start_stepping(const LoadedModel& engine, const ViewRequest& request) {
  constexpr int kMostTokens = 256;  // Every head's weights are kept, and grow as its square.
  const int limit = std::min(kMostTokens, engine.spec().context);
  engine.require_head(HeadNeed::to_generate());
  if (!can_step(engine.spec()))
    fail(ErrorKind::unsupported, "this view needs a model with a causal mask");
  if (!request.truncate) require_length(engine, request.text, limit, "the text");
  const Fit fit{request.truncate ? Fit::Keep::start : Fit::Keep::all, limit};
  return {engine, PreparedInput(engine, request.text, fit, request.target),
          request.edits(engine.spec()), limit};
}

}  // namespace

StepwiseRun::StepwiseRun(const LoadedModel& engine, ViewRequest request)
    : view_request(std::move(request)), steps(start_stepping(engine, view_request)) {}

}  // namespace clearhead::viewer
