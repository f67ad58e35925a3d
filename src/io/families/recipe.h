#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "checkpoint/checkpoint.h"
#include "model/spec.h"

namespace clearhead {

/// How a text's many token vectors become one.
enum class Pooling { first, max, mean, mean_sqrt_length, weighted_mean, last };

/// A checkpoint's way to make sentence vectors, as sentence-transformers' files describe it.
struct Recipe {
  /// What follows the pooling: a dense layer or, with no weight, scaling to unit length.
  struct Step {
    std::optional<StoredTensor> weight;
    std::optional<StoredTensor> bias;
    Activation activation = Activation::none;
  };

  std::vector<Pooling> pooling;  ///< Their results are joined end to end.
  bool pools_prompt = true;
  std::vector<Step> steps;
  std::optional<int> kept_width;  ///< If set, only the start of the finished vector is kept.

  std::optional<int> max_tokens;  ///< If set, longer texts are cut and not refused.
  bool lowercase = false;
  std::map<std::string, std::string> prompts;  ///< Texts to put first, by name.
  std::string default_prompt;

  std::string doubt = {};  ///< If set, a warning that a file which would change it may exist.
};

/// Without those files it is the mean or, under a causal mask, the last token.
Recipe read_recipe(Checkpoint& checkpoint, const Spec& spec, const Json& tokenizer_config);
/// What sentence-transformers notes of a cross-encoder: how its scores are made, which goes into
/// `spec`, and the length at which it cuts, if it is one.
std::optional<int> read_cross_encoder(Checkpoint& checkpoint, Spec& spec,
                                      const Json& tokenizer_config);

}  // namespace clearhead
