// The subword models in the files from before tokenizer.json.
#pragma once

#include <memory>
#include <string>

#include "text/subword_model.h"

namespace clearhead {

/// From vocab.txt.
std::unique_ptr<SubwordModel> load_word_piece(const std::string& vocab_path,
                                              const std::string& unknown);
/// From vocab.json and merges.txt.
std::unique_ptr<SubwordModel> load_bpe(const std::string& vocab_path,
                                       const std::string& merges_path);

}  // namespace clearhead
