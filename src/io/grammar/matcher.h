// Follows a text through a Grammar, a byte at a time.
//
// JSON's brackets and quotes alone decide how a text nests. So one stack serves all alternatives:
// each level holds the shapes that the value there can still have, and none is ever tried twice.
// Levels are stored once, and their transitions are remembered, so that a byte mostly costs one
// look in a table.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "base/function_ref.h"
#include "grammar/budget.h"
#include "grammar/grammar.h"

namespace clearhead::grammar {

class Matcher {
 public:
  /// A whole stack. From any but kDead, the text can be completed.
  using State = int32_t;
  static constexpr State kDead = -1;
  static constexpr State kStart = 0;

  explicit Matcher(const Grammar& grammar);

  State next(State state, uint8_t byte) {
    const State known = table_[(static_cast<size_t>(state) << 8U) + byte];
    return known != kUnknown ? known : learn(state, byte);
  }
  /// After one of the grammar's markers.
  State next_marker(State state, int marker);
  /// Whether the text may end here.
  bool accepts(State state);

  /// Grants the steps for one token's work. With too few, `next` throws.
  void allow(size_t steps) { budget_ = Budget(steps); }
  /// Roughly, what is remembered.
  [[nodiscard]] size_t bytes() const { return bytes_; }
  /// Forgets all states but this one, and returns its new number.
  State keep_only(State state);

 private:
  static constexpr State kUnknown = -2;

  /// What a level waits for.
  enum class Phase : uint8_t {
    frame,
    word,
    number,
    string,
    first,      ///< In an array or object: an item, a key, or the closing bracket.
    another,    ///< After a comma.
    colon,      ///< After a key.
    value,      ///< After its colon.
    separator,  ///< A comma, or the closing bracket.
  };

  /// How far the text has come in one shape.
  struct Item {
    int shape = 0;
    int at = 0;     ///< A state of an automaton, a word's next letter, or an object's next member.
    int count = 0;  ///< Characters, items or keys, as far as their number matters.

    bool operator==(const Item&) const = default;
    bool operator<(const Item& other) const {
      return std::tie(shape, at, count) < std::tie(other.shape, other.at, other.count);
    }
  };

  struct Level {
    State parent = kDead;
    Phase phase = Phase::frame;
    int depth = 0;  ///< Open brackets.
    int gap = 0;    ///< White space that may still come, plus 1. In a string, continuation bytes.
    std::string partial = {};  ///< A number so far, or an unfinished character.
    std::vector<Item> items = {};

    bool operator<(const Level& other) const {
      return std::tie(parent, phase, gap, partial, items) <
             std::tie(other.parent, other.phase, other.gap, other.partial, other.items);
    }
  };

  /// Is given a rule for the value that may come, and the item as it would be after that value.
  using Expect = FunctionRef<void(Rule, Item)>;

  template <typename Kind>
  [[nodiscard]] const Kind* shape(const Item& item) const {
    return std::get_if<Kind>(&grammar_.shapes[item.shape]);
  }

  State intern(Level level);
  State learn(State state, uint8_t byte);
  State step(const Level& level, uint8_t byte);
  State step_frame(const Level& level, int symbol);
  State step_word(Level level, uint8_t byte);
  State step_number(Level level, uint8_t byte);
  State end_number(const Level& level);
  State step_string(const Level& level, uint8_t byte);
  State step_brackets(Level level, uint8_t byte);
  State step_gap(Level level, uint8_t byte);

  void expect(Phase phase, const Item& item, Expect visit);
  void expect_key(const ObjectShape& object, const Item& item, Expect visit);
  [[nodiscard]] bool may_close(const Item& item) const;
  /// Opens a level for the value that starts with `byte`.
  State push(Level parent, uint8_t byte);
  /// Goes back to the parent, whose value had the shapes of those items for which `ends` is true.
  State pop(const Level& level, FunctionRef<bool(const Item&)> ends);

  const Grammar& grammar_;
  Budget budget_{SIZE_MAX};
  std::map<Level, State> ids_;
  std::vector<const Level*> levels_;
  std::vector<State> table_;  // [state, 256]
  size_t bytes_ = 0;
};

}  // namespace clearhead::grammar
