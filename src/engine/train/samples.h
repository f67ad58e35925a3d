#pragma once

#include <string>

#include "model/transformer.h"
#include "train/examples.h"

namespace clearhead {

/// What the model makes of an example, in words: a continuation, its guesses at the masks, an
/// output for the source, a reply or a label.
std::string write_sample(const Transformer& model, const Example& example, const Framing& framing,
                         const TrainOptions& settings);

}  // namespace clearhead
