#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "clearhead/hooks.hpp"

namespace clearhead {

/// What is left unset follows the checkpoint's generation_config.json.
struct GenerateOptions {
  std::optional<int> max_tokens = {};      ///< 64 if the checkpoint does not say.
  std::optional<double> temperature = {};  ///< 0 is greedy.
  std::optional<int> top_k = {};           ///< 0 keeps all. Any of these four turns sampling on.
  std::optional<double> top_p = {};
  std::optional<double> min_p = {};
  std::optional<std::uint64_t> seed = {};
  /// Ends before any of these, and leaves it out. They see special tokens, shown or not.
  std::vector<std::string> stop = {};
  std::optional<double> repetition_penalty = {};
  bool ignore_eos = false;  ///< Go on past the model's end-of-text token.
  bool truncate = false;    ///< Cut a long prompt: keep a decoder's end, an encoder's start.
  /// Called after each token with the text that has become certain: whole characters, perhaps none.
  /// The pieces join to `Generation::text`. Return false to stop.
  std::function<bool(std::string_view text)> on_text = {};
  /// Above 1, a beam search, whose text comes all at the end. Sampling options make it 1.
  std::optional<int> beams = {};
  std::optional<int> min_tokens = {};         ///< Before these, no end-of-text token is allowed.
  std::optional<double> length_penalty = {};  ///< Higher favours longer beams.
  std::optional<int> no_repeat_ngram = {};    ///< No run of this many tokens may come twice.
  Edits edits = {};
  std::vector<Hook> keep = {};  ///< Not with beams, nor in a chat.
  /// Go on past the context: whenever it is full, forget its older half. Not with `keep` or beams,
  /// nor in a chat.
  bool slide = false;
  double presence_penalty = 0;   ///< Subtracted from the logit of each token generated so far,
  double frequency_penalty = 0;  ///< and this once for each time that it was.
  std::map<int, double> logit_bias = {};  ///< Added to the logits of these token ids.
  bool show_special = false;  ///< Keep special tokens in the text, the one that ends it included.
  /// The text of a JSON Schema. The new text is then one JSON value that fits it, unless
  /// `max_tokens` or `stop` cuts it off. Not with beams.
  std::string json_schema = {};
};

enum class FinishReason {
  stop,    ///< An end-of-text token, a stop string or the callback.
  length,  ///< `max_tokens`, or the end of the context.
};

struct Generation {
  std::string text;
  std::vector<int> ids;         ///< New tokens only, with the one that ended the text.
  std::vector<float> logprobs;  ///< The model's own, before temperature and the other rules.
  FinishReason finish_reason = FinishReason::length;
  std::optional<std::uint64_t> seed;  ///< Repeats this run. Unset if it was greedy.
  int prompt_tokens = 0;
  int dropped = 0;        ///< Tokens that `truncate` cut; for a text of over 2 MB, an estimate.
  int cached_tokens = 0;  ///< Of the prompt's, those that an earlier turn of a chat had read.
  /// For the prompt and every new token but the last, which the model never reads.
  std::map<std::string, Array> kept;
  std::vector<std::string> tokens;  ///< The texts of `ids`.
  int drafted = 0;                  ///< Tokens that speculative decoding guessed,
  int accepted = 0;                 ///< and how many of them were right.
};

}  // namespace clearhead
