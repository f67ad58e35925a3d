#pragma once

#include <optional>
#include <string>
#include <vector>

#include "clearhead/hooks.hpp"
#include "clearhead/options.hpp"

namespace clearhead {

struct ClassifyOptions {
  std::vector<std::string> pairs = {};    ///< A second text: one for all inputs, or one for each.
  std::optional<std::string> query = {};  ///< A first text for all inputs, as rerankers take it.
  bool truncate = false;                  ///< Shorten the longer text until the pair fits.
  ProgressCallback on_progress = {};      ///< In texts.
  Edits edits = {};
};

struct Label {
  std::string label;
  float score = 0;  ///< A probability, unless the checkpoint asks for its raw logit.
  float logit = 0;
};

struct Classifications {
  std::vector<std::vector<Label>> results;  ///< For each input, every label, best first.
  int cut = 0;                              ///< How many inputs were longer than `limit`.
  int limit = 0;
};

}  // namespace clearhead
