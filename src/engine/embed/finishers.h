// What turns an EncodeTask's final vectors into an embedding, or into labels.
#pragma once

#include <span>
#include <vector>

#include "generate/encode_task.h"

namespace clearhead {

/// Writes the start of the text's vector to `out`, at unit length if the whole one would be.
/// `prompt_tokens` are those of the prompt that was put before the text.
EncodeTask::Finish finish_embedding(const LoadedModel& model, int prompt_tokens,
                                    std::span<float> out);
/// Writes a classifier's logits. It reads the tokens from `first` on.
EncodeTask::Finish finish_classifier(const LoadedModel& model, int first, Distribution& out);

}  // namespace clearhead
