#pragma once

#include <span>
#include <unordered_map>

#include "grammar/matcher.h"
#include "grammar/token_trie.h"

namespace clearhead::grammar {

/// Keeps one text within a grammar, a token at a time. A token is allowed if its bytes are, so it
/// may hold a part of a character, or span punctuation.
class Constraint {
 public:
  /// `end_tokens` are allowed only where the text may end.
  Constraint(const Grammar& grammar, const TokenTrie& tokens, std::vector<int> end_tokens);

  /// Sets the score of each token that may not come next to −∞.
  void mask(std::span<float> scores);
  /// `id` must be allowed.
  void advance(int id);
  /// Whether the text is whole, and nothing could follow.
  bool is_finished();

 private:
  /// A bit for each token.
  using Mask = std::vector<uint64_t>;

  Mask find_allowed(size_t vocab);

  const Grammar& grammar_;
  const TokenTrie& tokens_;
  std::vector<int> end_tokens_;
  Matcher matcher_;
  Matcher::State state_ = Matcher::kStart;
  std::unordered_map<Matcher::State, Mask> masks_;
};

}  // namespace clearhead::grammar
