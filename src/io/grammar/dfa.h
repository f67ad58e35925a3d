#pragma once

#include <limits>
#include <span>
#include <vector>

namespace clearhead::grammar {

inline constexpr int kUnbounded = std::numeric_limits<int>::max();

/// A deterministic finite automaton over code points. It starts in state 0, and every edge leads
/// to a state from which it can still accept.
struct Dfa {
  struct Edge {
    int first;
    int last;
    int to;
  };
  struct State {
    bool accepts = false;
    std::vector<Edge> edges;    ///< In order.
    int distance = kUnbounded;  ///< The fewest characters until it accepts.
  };

  /// Sets each state's distance, and drops the edges that lead nowhere.
  void trim();
  /// The edges that take any code point from `first` to `last`.
  [[nodiscard]] std::span<const Edge> edges(int state, int first, int last) const;

  std::vector<State> states;
};

}  // namespace clearhead::grammar
