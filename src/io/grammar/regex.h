// Regular expressions with intersection and complement, and their automata.
//
// The derivative of an expression by a character matches what may follow that character
// (Brzozowski, 1964). Equal expressions are stored once, so the distinct derivatives are the
// automaton's states.
#pragma once

#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "grammar/budget.h"
#include "grammar/char_set.h"
#include "grammar/dfa.h"

namespace clearhead::grammar {

/// An index into a Regexes.
using Regex = int;

class Regexes {
 public:
  static constexpr Regex kNothing = 0;
  static constexpr Regex kEmpty = 1;     ///< The text of no characters.
  static constexpr Regex kAnything = 2;  ///< Every text.

  explicit Regexes(Budget& budget);

  Regex one_of(const CharSet& set);
  Regex symbol(int code) { return one_of({{code, code}}); }
  /// Exactly these characters.
  Regex text(std::string_view utf8);
  /// The same, with each byte as a character.
  Regex bytes(std::string_view text);
  Regex sequence(const std::vector<Regex>& parts);
  Regex repeat(Regex part, int min, int max);
  Regex either(const std::vector<Regex>& parts) { return combine(Kind::either, parts); }
  Regex both(const std::vector<Regex>& parts) { return combine(Kind::both, parts); }
  Regex complement(Regex part);

  [[nodiscard]] bool matches_empty(Regex regex) const { return nodes_[regex].matches_empty; }
  /// It has no edge for a surrogate, which no text holds.
  std::shared_ptr<const Dfa> compile(Regex regex);
  [[nodiscard]] Budget& budget() const { return budget_; }

 private:
  enum class Kind { chars, empty, concat, repeat, either, both, complement };
  /// For chars, the numbers are where membership changes. For repeat: the part, min and max.
  /// Otherwise they are the parts.
  using Key = std::pair<Kind, std::vector<int>>;
  struct Node {
    const Key* key;
    bool matches_empty;
  };

  Regex intern(Kind kind, std::vector<int> numbers, bool matches_empty);
  Regex concat(Regex first, Regex second);
  Regex combine(Kind kind, const std::vector<Regex>& parts);
  [[nodiscard]] bool contains(Regex chars, int code) const;
  Regex derive(Regex regex, int code);
  /// Adds the sets of characters that a derivative would look at.
  void find_heads(Regex regex, std::vector<Regex>& heads);
  /// With derivatives in place of states.
  std::vector<Dfa::Edge> derive_all(Regex regex);

  Budget& budget_;
  std::map<Key, Regex> ids_;
  std::vector<Node> nodes_;
  std::map<Regex, std::shared_ptr<const Dfa>> compiled_;
};

}  // namespace clearhead::grammar
