// What a constrained text may be: JSON values that fit rules, within a frame of plain text.
//
// Everything in a finished Grammar can be completed. So a text that has matched so far never runs
// into a dead end.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "grammar/dfa.h"
#include "grammar/number_rule.h"

namespace clearhead::grammar {

/// An index into Grammar::rules.
using Rule = int;

/// true, false or null.
struct WordShape {
  std::string_view text;
};

struct StringShape {
  std::shared_ptr<const Dfa> dfa;
  int min = 0;  ///< In characters.
  int max = kUnbounded;
  std::optional<std::string> literal = {};  ///< Set if it is the only one.
  /// [min, state]: row k has the length of the shortest ending that is over k characters long.
  std::vector<int> endings = {};

  /// Whether a text of `count` characters, in that state, can go on to a fitting length.
  [[nodiscard]] bool can_end(int state, int count) const {
    const int shortest = count < min ? endings[(min - count - 1) * dfa->states.size() + state]
                                     : dfa->states[state].distance;
    return shortest != kUnbounded && shortest <= max - count;
  }
};

struct ArrayShape {
  std::vector<Rule> items;  ///< The last is for all further items too.
  int min = 0;
  int max = kUnbounded;
};

struct ObjectShape {
  struct Member {
    Rule key;
    Rule value;
    bool required = false;
    std::optional<std::string> name = {};  ///< Without one, it stands for any number of keys.
  };

  std::vector<Member> members;  ///< In the order of writing. Those with names come first.
  int required = 0;             ///< How many are.
  bool may_be_empty = true;
  int max = kUnbounded;
  bool forbids_others = false;  ///< The schema does. Otherwise they are only never written.
};

/// Values of one JSON type.
using Shape = std::variant<WordShape, NumberRule, StringShape, ArrayShape, ObjectShape>;

struct Grammar {
  /// The frame's characters are bytes, then whole tokens such as <tool_call>, and then values.
  static constexpr int kFirstMarker = 0x100;
  static constexpr int kFirstRule = 0x10000;

  std::shared_ptr<const Dfa> frame;
  std::vector<int> markers;             ///< Their token ids.
  std::vector<std::vector<int>> rules;  ///< Each is a choice of shapes, in order.
  std::vector<Shape> shapes;
  size_t bytes = 0;  ///< Roughly, the memory that all this takes.
};

}  // namespace clearhead::grammar
