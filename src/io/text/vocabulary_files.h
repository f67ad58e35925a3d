// The pipelines that transformers' classes build around the files from before tokenizer.json. The
// caller adds the special tokens. `config` is tokenizer_config.json.
#pragma once

#include <string>

#include "text/pipeline.h"

namespace clearhead {

/// From vocab.txt.
TextPipeline::Parts word_piece_parts(const std::string& vocab_path, const Json& config,
                                     const std::string& unknown);

/// From vocab.json and merges.txt.
TextPipeline::Parts gpt2_parts(const std::string& vocab_path, const std::string& merges_path,
                               const Json& config);
TextPipeline::Parts qwen2_parts(const std::string& vocab_path, const std::string& merges_path,
                                const Json& config);

}  // namespace clearhead
