#pragma once

#include <string>

#include "text/pipeline.h"
#include "text/spm_file.h"

namespace clearhead {

/// One language of a Marian checkpoint: SentencePiece cuts the text, and `vocabulary`, which both
/// languages may share, numbers the pieces. The caller adds the special tokens.
TextPipeline::Parts marian_parts(const SpmFile& file, Vocabulary vocabulary,
                                 const std::string& unknown);

}  // namespace clearhead
