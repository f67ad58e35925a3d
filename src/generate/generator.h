#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "clearhead/generation.hpp"
#include "generate/settings.h"
#include "model/transformer.h"
#include "text/pipeline.h"

namespace clearhead {

struct GenerationJob {
  std::span<const int> prompt;
  GenerationSettings settings;
  const TextPipeline* tokenizer = nullptr;  ///< Without one there are ids, but no text.
  std::function<bool(std::string_view)> on_text;
};

/// Predict a token, append it, and go round again.
Generation generate_tokens(const Transformer& model, const GenerationJob& job);

}  // namespace clearhead
