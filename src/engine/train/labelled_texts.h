#pragma once

#include "model/spec.h"
#include "train/examples.h"

namespace clearhead {

struct LabelledTexts {
  std::vector<std::string> labels;
  std::vector<Example> examples;  ///< Each has one target, its label's index, and no `rows` yet.
};

/// Labels are sorted, unless they are just those that the model has already. Texts that are too
/// long are cut, with a warning.
LabelledTexts read_labelled_texts(const std::string& path, const TrainOptions& settings,
                                  const TextPipeline& tokenizer, const Spec& spec);

}  // namespace clearhead
