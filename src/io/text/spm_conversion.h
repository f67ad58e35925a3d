// A tokenizer from a bare SentencePiece model, converted as transformers does. That is not always
// what SentencePiece itself would do: a class has its own stages, whatever the file says.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "text/pipeline.h"
#include "text/spm_file.h"

namespace clearhead {

/// For Llama's class. It has only the model, as that class's settings choose the other stages.
TextPipeline::Parts llama_parts(const SpmFile& file);
TextPipeline::Parts gemma_parts(const SpmFile& file);
/// With `extra_ids` sentinels after the file's pieces. The settings choose how words are split.
TextPipeline::Parts t5_parts(const SpmFile& file, int extra_ids);
/// fairseq's order: `first` in place of the file's first three pieces, and `mask` at the end.
TextPipeline::Parts xlm_roberta_parts(const SpmFile& file, const std::vector<std::string>& first,
                                      const std::string& mask);
/// For a class with no stages of its own, as Mistral and Phi-3 have. Added tokens may give pieces
/// `new_names`. With `legacy`, the text after a special token starts with a space too.
TextPipeline::Parts plain_parts(SpmFile file, const std::map<int, std::string>& new_names,
                                bool legacy);
/// As llama.cpp runs SentencePiece's BPE. With `add_space`, one starts each text between special
/// tokens.
TextPipeline::Parts scored_bpe_parts(Vocabulary pieces, const std::vector<float>& scores,
                                     bool add_space);

}  // namespace clearhead
