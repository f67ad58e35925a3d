#include "grammar/dfa.h"

#include <algorithm>

namespace clearhead::grammar {

void Dfa::trim() {
  std::vector<std::vector<int>> sources(states.size());
  std::vector<int> queue;
  for (int id = 0; id < std::ssize(states); ++id) {
    for (const Edge& edge : states[id].edges) sources[edge.to].push_back(id);
    if (!states[id].accepts) continue;
    states[id].distance = 0;
    queue.push_back(id);
  }
  for (size_t i = 0; i < queue.size(); ++i) {
    for (const int source : sources[queue[i]]) {
      if (states[source].distance != kUnbounded) continue;
      states[source].distance = states[queue[i]].distance + 1;
      queue.push_back(source);
    }
  }
  for (State& state : states)
    std::erase_if(state.edges, [&](Edge edge) { return states[edge.to].distance == kUnbounded; });
}

std::span<const Dfa::Edge> Dfa::edges(int state, int first, int last) const {
  const std::vector<Edge>& all = states[state].edges;
  return {std::ranges::lower_bound(all, first, {}, &Edge::last),
          std::ranges::upper_bound(all, last, {}, &Edge::first)};
}

}  // namespace clearhead::grammar
