#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "clearhead/array.hpp"
#include "clearhead/hooks.hpp"
#include "clearhead/options.hpp"

namespace clearhead {

/// A place in the stack: the output of a block, counted from 0, or the lookup vector below them.
class Layer {
 public:
  Layer(int block) : block_(block) {}
  static Layer embed() { return {}; }

  [[nodiscard]] std::optional<int> block() const { return block_; }

 private:
  Layer() = default;
  std::optional<int> block_;
};

struct EmbedOptions {
  bool tokens = false;                     ///< A vector for each token, and not for each text.
  bool normalize = false;                  ///< Scale to length 1, even if the checkpoint does not.
  std::string prompt_name = {};            ///< One of the checkpoint's prompts, to put first.
  std::optional<std::string> prompt = {};  ///< A text of your own in its place.
  std::optional<Layer> layer = {};         ///< Read there, and leave out any dense layers.
  bool truncate = false;  ///< Cut long texts. A sentence embedder does so anyway, at its own limit.
  ProgressCallback on_progress = {};  ///< In texts.
  Edits edits = {};
};

struct Embeddings {
  Array vectors;  ///< [text, width]. With `tokens`, a row for each token of each text in turn.
  std::vector<std::vector<std::string>> tokens;  ///< For each text, if `tokens` was set.
  int cut = 0;                                   ///< How many texts were longer than `limit`.
  int limit = 0;
};

struct CompareOptions {
  std::string word = {};    ///< Compare this word across the texts, where it first occurs in each.
  EmbedOptions embed = {};  ///< How the vectors are made.
};

struct Comparison {
  Array similarity;  ///< [text, text] cosines.
  Array by_layer;    ///< With a word, [1 + layers, text, text]: the lookup, then each block.
  std::vector<std::vector<int>> positions;  ///< With a word, its tokens in each text.
  int cut = 0;
  int limit = 0;
};

struct SearchOptions {
  int top = 10;
  EmbedOptions embed = {};  ///< For the query. The checkpoint's "query" prompt is the default.
};

struct Match {
  std::uint64_t row = 0;
  float score = 0;
};

struct Matches {
  std::vector<Match> matches;  ///< Best first.
  int cut = 0;                 ///< 1 if the query was longer than `limit`.
  int limit = 0;
};

}  // namespace clearhead
