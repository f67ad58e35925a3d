#include "circuits/edge_graph.h"

#include <algorithm>
#include <set>

#include "base/error.h"

namespace clearhead {

EdgeGraph::EdgeGraph(const Spec& spec)
    : layers_(spec.stack.depth()), heads_(spec.stack.shape.heads) {
  const auto refuse_if = [&](bool condition, const char* reason) {
    if (condition)
      fail(ErrorKind::unsupported,
           "clearhead finds no edges in this {} model, as {}; use activation patching", spec.family,
           reason);
  };
  refuse_if(spec.encoder.has_value(), "it is an encoder-decoder");
  refuse_if(!spec.residuals, "it has no residual connections");
  for (const LayerSpec& layer : spec.stack.layers) {
    refuse_if(layer.sublayers.size() != 2, "a block is not attention and an MLP");
    refuse_if(std::ranges::count(layer.sublayers, NormPlacement::after, &SublayerSpec::norm) > 0,
              "it is post-norm, so its residual stream is not a sum of its parts' outputs");
    parallel_.push_back(layer.sublayers[1].parallel);
  }
}

int EdgeGraph::reader_of(int target) const {
  const int place = target % per_layer();
  return node(target / per_layer(), place == 3 * heads_ ? heads_ : place % heads_);
}

int EdgeGraph::sources_of(int target) const {
  const int layer = target / per_layer();
  return target == this->target(layer, Site::mlp_in) && !parallel_[layer] ? mlp(layer)
                                                                          : node(layer, 0);
}

int EdgeGraph::count_edges() const {
  int count = 0;
  for (int target = 0; target < targets(); ++target) count += sources_of(target);
  return count;
}

std::string EdgeGraph::node_name(int node) const {
  if (node == kInput || node == sources()) return node == kInput ? "input" : "logits";
  const int layer = (node - 1) / (heads_ + 1);
  return node == mlp(layer) ? fmt::format("m{}", layer)
                            : fmt::format("a{}.h{}", layer, node - this->node(layer, 0));
}

std::string EdgeGraph::target_name(int target) const {
  const int which = target % per_layer() / heads_;
  const std::string name = node_name(reader_of(target));
  return target == logits() || which == 3 ? name : fmt::format("{}.{}", name, "qkv"[which]);
}

std::vector<EdgeId> EdgeGraph::prune(std::span<const EdgeId> edges) const {
  std::vector<EdgeId> in_order(edges.begin(), edges.end());
  std::ranges::sort(in_order);
  std::vector<bool> from_input(sources() + 1);
  std::vector<bool> to_logits(sources() + 1);
  from_input.front() = to_logits.back() = true;
  for (const auto [source, target] : in_order) {
    if (from_input[source]) from_input[reader_of(target)] = true;
  }
  std::ranges::reverse(in_order);
  for (const auto [source, target] : in_order) {
    if (to_logits[reader_of(target)]) to_logits[source] = true;
  }
  std::vector<EdgeId> kept(edges.begin(), edges.end());
  std::erase_if(kept, [&](EdgeId edge) {
    return !from_input[edge.source] || !to_logits[reader_of(edge.target)];
  });
  return kept;
}

std::vector<int> EdgeGraph::nodes_of(std::span<const EdgeId> edges) const {
  std::set<int> nodes;
  for (const auto [source, target] : edges) nodes.insert({source, reader_of(target)});
  return {nodes.begin(), nodes.end()};
}

}  // namespace clearhead
