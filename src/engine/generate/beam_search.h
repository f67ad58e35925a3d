#pragma once

#include "generate/job.h"

namespace clearhead {

/// Follows several likely continuations at once, as transformers does, and returns the best that
/// finished. `cache` takes in the prompt.
Generation search_beams(const Transformer& model, const GenerationJob& job, int limit,
                        KvCache& cache);

}  // namespace clearhead
