#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "formats/json.h"

namespace clearhead {

/// What a checkpoint's files leave unsaid, because transformers keeps it in a Python class.
struct TokenizerClass {
  /// Which settings count, and which stages they choose. A `plain` class takes tokenizer.json as
  /// it is, and a `foreign` one is not known here.
  enum class Recipe {
    plain,
    foreign,
    bert,
    mpnet,
    gpt2,
    roberta,
    qwen2,
    neox,
    llama,
    gemma,
    t5,
    xlm_roberta,
    marian
  };

  std::vector<std::string_view> names;  ///< Less "Tokenizer" or "TokenizerFast".
  std::vector<std::string_view> model_types;
  Recipe recipe = Recipe::plain;
  std::map<std::string, std::string> special;
};

/// The class that `named` gives in full, or else the model type's; null if it is not known.
const TokenizerClass* find_tokenizer_class(std::string_view named, std::string_view model_type);

/// Whether AutoTokenizer uses a class that has no stages of its own.
bool has_plain_class(std::string_view named, std::string_view model_type);

/// The class that AutoTokenizer reads a tokenizer.json with. It is plain if the file is of another
/// kind than the class's.
TokenizerClass class_for_file(std::string_view named, std::string_view model_type,
                              const Json& file);

}  // namespace clearhead
