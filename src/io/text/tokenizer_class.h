#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "formats/json.h"

namespace clearhead {

/// What a checkpoint's files leave unsaid, because transformers keeps it in a Python class.
struct TokenizerClass {
  /// How to build the pipeline when there is no tokenizer.json.
  enum class Recipe { none, bert, mpnet, gpt2, roberta, qwen2, marian };

  std::vector<std::string_view> names;  ///< Less "Tokenizer" or "TokenizerFast".
  std::vector<std::string_view> model_types;
  Recipe recipe = Recipe::none;
  std::map<std::string, std::string> special;
  bool mask_takes_space = false;  ///< <mask> stands for a word together with the space before it.
};

/// The class that tokenizer_config.json names, or else the model type's; null if it is not known.
const TokenizerClass* find_tokenizer_class(const Json& config, std::string_view model_type);

}  // namespace clearhead
