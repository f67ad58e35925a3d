#pragma once

#include <string>

#include "model/transformer.h"
#include "train/examples.h"

namespace clearhead {

/// What the model makes of an example, in words: a continuation, its guesses at the masks, or an
/// output for the source.
std::string write_sample(const Transformer& model, const Example& example, const Framing& framing);

}  // namespace clearhead
