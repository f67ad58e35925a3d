#pragma once

#include <span>

#include "generate/settings.h"

namespace clearhead {

/// Applies penalties, bans and forced tokens to the next token's scores, in transformers' order.
/// `history` is the prompt followed by the `generated` tokens.
void apply_rules(const GenerationSettings& settings, std::span<const int> history, int generated,
                 std::span<float> scores);

}  // namespace clearhead
