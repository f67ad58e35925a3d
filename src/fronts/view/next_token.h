// The generation view's numbers. Each function takes the page's question.
#pragma once

#include "view/stepwise_run.h"

namespace clearhead::viewer {

/// The tokens so far; the likeliest next ones, with their probabilities before and after each of
/// temperature, top-k and top-p; and the token that the sampler draws with the question's seed.
void write_next_token(Answer& out, const LoadedModel& model, const Stepper& run,
                      const Json& question);
/// One decoder head's weights over the tokens so far, and the same head's in cross-attention.
void write_generated_pattern(Answer& out, const Spec& spec, const Stepper& run,
                             const Json& question);

}  // namespace clearhead::viewer
