#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "clearhead/generation.hpp"
#include "formats/json.h"

namespace clearhead {

namespace grammar {
struct Grammar;
struct TokenTrie;
}  // namespace grammar
struct LoadedModel;

struct SamplingSettings {
  double temperature = 0;  ///< 0 is greedy.
  int top_k = 0;
  double top_p = 1;
  double min_p = 0;
  uint64_t seed = 0;
};

struct BeamSettings {
  /// When the search ends, once it has as many finished beams as running ones.
  enum class Patience {
    none,    ///< At once.
    likely,  ///< When no running beam would beat them if it ended now.
    full,    ///< When none could, at any length.
  };

  int count = 1;
  double length_penalty = 1;  ///< A finished beam's score is divided by its length to this power.
  Patience patience = Patience::likely;
  bool renormalize = false;  ///< After the rules, make the chances sum to 1 again.
};

/// A checkpoint's generation_config.json with the caller's options laid over it.
struct GenerationSettings {
  int max_tokens = 0;  ///< New ones, like `min_tokens`.
  int min_tokens = 0;
  std::vector<int> end_tokens;
  bool stop_at_end_token = true;
  bool slide = false;
  std::vector<std::string> stop_strings;
  bool show_special = false;
  std::vector<int> shown_tokens;  ///< Special tokens that are kept in the text even so.

  float repetition_penalty = 1;
  float presence_penalty = 0;   ///< Taken from the score of each token that has been generated,
  float frequency_penalty = 0;  ///< and this for each time that it was.
  std::vector<std::pair<int, float>> biases;  ///< Added to these tokens' scores.
  int no_repeat_ngram = 0;
  std::vector<std::vector<int>> banned;  ///< Sequences of tokens that may not be completed.
  std::optional<int> forced_first;
  std::vector<int> forced_last;

  std::shared_ptr<const grammar::Grammar> grammar;  ///< If set, the text keeps to it.
  const grammar::TokenTrie* trie = nullptr;

  SamplingSettings sampling;
  BeamSettings beams;
};

/// `prompt_tokens` matters because a config's max_length and min_length count the prompt.
/// `fallback_tokens` is the limit if nothing else sets one.
GenerationSettings resolve_settings(const Json& config, const GenerateOptions& options, int vocab,
                                    int prompt_tokens, int fallback_tokens = 64);

/// Null if the options have no `json_schema`.
std::shared_ptr<const grammar::Grammar> compile_json_schema(const GenerateOptions& options);
/// Keeps the text to `grammar`, unless that is null. A checkpoint's beam search gives way to it.
void constrain(GenerationSettings& settings, const LoadedModel& model,
               std::shared_ptr<const grammar::Grammar> grammar);

}  // namespace clearhead
