// What the page shows before the user has typed anything.
#pragma once

#include <string>
#include <vector>

#include "loaded/loaded_model.h"

namespace clearhead::viewer {

/// Texts that suit the model; or ids, if it has no tokenizer.
struct Examples {
  explicit Examples(const LoadedModel& model);

  Input text;
  std::string token;  ///< A link in `text` that is worth a look, if there is one.
  std::string to;
  std::string word = "bank";
  std::vector<std::string> sentences;
  Input first = "dog bites man";
  Input second = "man bites dog";
  Input clean;
  Input corrupt;
};

}  // namespace clearhead::viewer
