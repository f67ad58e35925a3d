#pragma once

#include "clearhead/model.hpp"
#include "generate/job.h"

namespace clearhead {

/// Predict a token, append it, and go round again. `cache` may hold a start of the prompt, and is
/// left holding a start of the prompt and the new tokens.
Generation generate_tokens(const Transformer& model, const GenerationJob& job, KvCache& cache);

/// What an encoder-decoder writes for this source, as the ids that its decoder read along the way.
/// One with another head, or none, writes nothing.
Input own_target(const Model& model, const Input& source, bool truncate, const Edits& edits);

}  // namespace clearhead
