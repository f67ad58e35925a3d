#pragma once

#include "generate/job.h"

namespace clearhead {

/// Predict a token, append it, and go round again. `cache` may hold a start of the prompt, and is
/// left holding a start of the prompt and the new tokens.
Generation generate_tokens(const Transformer& model, const GenerationJob& job, KvCache& cache);

}  // namespace clearhead
