#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "text/vocabulary.h"

namespace clearhead {

/// Finds every piece that a text starts with, in one walk over the text's bytes.
class PieceTrie {
 public:
  /// Longer pieces are refused: a walk may start at every byte of a word, so it must be short.
  static constexpr size_t kMaxPieceBytes = 1024;

  /// Holds the pieces that start with `prefix`, less that prefix.
  explicit PieceTrie(const Vocabulary& vocabulary, std::string_view prefix = "");

  /// Calls visit(id, size) for each piece that `text` starts with, shortest first.
  template <typename Visit>
  void for_each_prefix(std::string_view text, const Visit& visit) const {
    size_t node = 0;
    for (size_t at = 0; at < text.size(); ++at) {
      const uint32_t first = nodes_[node].first_child;
      const std::string_view children(labels_.data() + first, nodes_[node + 1].first_child - first);
      const size_t child = children.find(text[at]);
      if (child == std::string_view::npos) return;
      node = first + child;
      if (nodes_[node].id != kNoPiece) visit(nodes_[node].id, at + 1);
    }
  }

 private:
  static constexpr int kNoPiece = -1;
  struct Node {
    uint32_t first_child;
    int id;
  };

  std::vector<Node> nodes_;  // Breadth first, so a node's children end where the next one's begin.
  std::string labels_;       // The byte that leads to each node.
};

}  // namespace clearhead
