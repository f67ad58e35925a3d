// A model as a graph. Each node reads the sum of what earlier nodes wrote to the residual stream.
#pragma once

#include <compare>
#include <span>
#include <string>
#include <vector>

#include "model/hooks.h"

namespace clearhead {

struct EdgeId {
  int source = 0;
  int target = 0;

  auto operator<=>(const EdgeId&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// Nodes are numbered in the order in which they run: the input, each layer's heads and then its
/// MLP, and the logits. All but the last are sources. Targets are what nodes read: each layer's
/// queries, keys, values and MLP, and then the logits.
class EdgeGraph {
 public:
  /// Throws, naming the reason, if the model's stream is not such a sum.
  explicit EdgeGraph(const Spec& spec);

  static constexpr int kInput = 0;
  [[nodiscard]] int layers() const { return layers_; }
  [[nodiscard]] int heads() const { return heads_; }
  /// The head after the last is the layer's MLP.
  [[nodiscard]] int node(int layer, int head) const { return 1 + layer * (heads_ + 1) + head; }
  [[nodiscard]] int mlp(int layer) const { return node(layer, heads_); }
  [[nodiscard]] int sources() const { return node(layers_, 0); }

  /// `site` is q_input, k_input, v_input or mlp_in.
  [[nodiscard]] int target(int layer, Site site, int head = 0) const {
    return layer * per_layer() +
           (static_cast<int>(site) - static_cast<int>(Site::q_input)) * heads_ + head;
  }
  [[nodiscard]] int logits() const { return layers_ * per_layer(); }
  [[nodiscard]] int targets() const { return logits() + 1; }
  [[nodiscard]] int reader_of(int target) const;
  /// A target has an edge from each source below this.
  [[nodiscard]] int sources_of(int target) const;
  [[nodiscard]] int count_edges() const;

  [[nodiscard]] std::string node_name(int node) const;
  [[nodiscard]] std::string target_name(int target) const;

  /// Those that lie on a path from the input to the logits, in the same order.
  [[nodiscard]] std::vector<EdgeId> prune(std::span<const EdgeId> edges) const;
  /// In order.
  [[nodiscard]] std::vector<int> nodes_of(std::span<const EdgeId> edges) const;

 private:
  [[nodiscard]] int per_layer() const { return 3 * heads_ + 1; }

  int layers_;
  int heads_;
  std::vector<bool> parallel_;  // By layer: whether the MLP runs beside the heads.
};

}  // namespace clearhead
