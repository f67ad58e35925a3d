// What the patching view measures, where its reader has not said.
#pragma once

#include <optional>
#include <string>

#include "clearhead/model.hpp"

namespace clearhead::viewer {

struct PatchChoice {
  PatchCase experiment;
  std::string answer = {};  ///< These two as the page names them.
  std::optional<std::string> foil = {};
  std::optional<int> position = {};  ///< Of the token that a tagger is measured at.
  bool same_answer = false;          ///< Neither was named, and both texts have one favourite.
};

/// By default the answer is the clean text's favourite, and the foil the corrupt one's.
PatchChoice choose_patch(const Model& model, const PatchCase& given);

}  // namespace clearhead::viewer
