#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "clearhead/model.hpp"

namespace clearhead {

/// A model with no causal mask, to suggest where the mask hides what a word means.
inline constexpr const char* kSuggestedEncoder = "google-bert/bert-base-uncased";

struct WordComparison {
  Comparison comparison;
  /// Under a causal mask, the first two texts that differ only after the word. Its vector is then
  /// the same in both, whatever it means in each.
  std::optional<std::pair<size_t, size_t>> same_prefix;
};

/// Model::compare with a word, for a caller that tells of `same_prefix` in its own way.
WordComparison compare_word(const Model& model, const std::vector<Input>& inputs,
                            const CompareOptions& options);

/// Says why the word's cosine is 1 in those two texts, as a clause that advice may follow.
std::string explain_same_prefix(const std::string& word, std::pair<size_t, size_t> texts);

}  // namespace clearhead
