#pragma once

#include "text/pattern.h"

namespace clearhead {

/// How GPT-2 cuts text into words, which most byte-level tokenizers follow.
Pattern gpt2_pattern();

}  // namespace clearhead
