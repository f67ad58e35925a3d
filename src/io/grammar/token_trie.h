#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "text/pipeline.h"

namespace clearhead::grammar {

/// A vocabulary by its tokens' bytes, so that a start which many share is matched once. It leaves
/// out special tokens.
struct TokenTrie {
  struct Node {
    int token;  ///< The one that ends here, or −1.
    int after;  ///< The first node that is not below this one.
    int depth;  ///< The bytes before this one.
    uint8_t byte;
  };

  explicit TokenTrie(const TextPipeline& tokenizer);

  std::vector<std::string> bytes;          ///< By id.
  std::vector<Node> nodes;                 ///< Each comes just before those below it.
  std::vector<std::pair<int, int>> twins;  ///< A token with no node, and one with the same bytes.
  size_t longest = 0;
};

}  // namespace clearhead::grammar
