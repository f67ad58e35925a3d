// Parts of a text that a model picks out: tagged spans, and the answers to a question.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "clearhead/hooks.hpp"
#include "clearhead/options.hpp"

namespace clearhead {

/// A text longer than the window is read in overlapping windows.
struct TagOptions {
  std::optional<int> window = {};     ///< In tokens. Unset, as many as the model takes.
  std::optional<int> overlap = {};    ///< Unset, 128 tokens, or half of a smaller window's text.
  Edits edits = {};                   ///< Applied in each window.
  ProgressCallback on_progress = {};  ///< In windows.
};

struct TaggedSpan {
  std::string label;  ///< Without its B- or I-.
  std::string text;
  std::size_t start = 0;  ///< In characters (code points) of the input.
  std::size_t end = 0;
  float score = 0;             ///< The mean of its words' probabilities.
  std::size_t start_byte = 0;  ///< Where `text` lies in the input's std::string.
};

struct Tags {
  std::vector<std::vector<TaggedSpan>> results;  ///< For each input, in the order of the text.
};

struct AnswerOptions {
  std::string context = {};  ///< The text that holds the answer, of any length.
  int top = 3;
  int max_tokens = 15;       ///< In an answer, before it is widened to whole words.
  bool allow_empty = false;  ///< Rank "no answer" too, as models trained on SQuAD 2.0 can.
  /// These four are as in TagOptions. Each window holds the question too, and has 384 tokens by
  /// default, as in training on SQuAD.
  std::optional<int> window = {};
  std::optional<int> overlap = {};
  Edits edits = {};
  ProgressCallback on_progress = {};
};

struct AnswerSpan {
  std::string text;
  std::size_t start = 0;  ///< In characters (code points) of the context.
  std::size_t end = 0;
  float score = 0;             ///< P(start) · P(end), within its window.
  std::size_t start_byte = 0;  ///< Where `text` lies in the context's std::string.
};

struct AnswerSpans {
  std::vector<AnswerSpan> answers;  ///< Best first.
};

}  // namespace clearhead
