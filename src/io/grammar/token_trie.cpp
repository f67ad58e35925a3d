#include "grammar/token_trie.h"

#include <algorithm>

namespace clearhead::grammar {

TokenTrie::TokenTrie(const TextPipeline& tokenizer) : bytes(tokenizer.size()) {
  std::vector<int> order;
  for (int id = 0; id < tokenizer.size(); ++id) {
    if (!tokenizer.is_special(id)) bytes[id] = tokenizer.bytes(id, false);
    if (!bytes[id].empty()) order.push_back(id);
    longest = std::max(longest, bytes[id].size());
  }
  std::ranges::sort(order, {}, [&](int id) -> const std::string& { return bytes[id]; });

  std::vector<size_t> path;  // The nodes of the last token.
  const auto leave = [&](size_t kept) {
    for (; path.size() > kept; path.pop_back())
      nodes[path.back()].after = static_cast<int>(nodes.size());
  };
  std::string_view last;
  for (const int id : order) {
    const std::string_view text = bytes[id];
    leave(std::ranges::mismatch(text, last).in1 - text.begin());
    if (path.size() == text.size()) {
      twins.emplace_back(id, nodes[path.back()].token);
      continue;
    }
    for (const char byte : text.substr(path.size())) {
      nodes.push_back({-1, 0, static_cast<int>(path.size()), static_cast<uint8_t>(byte)});
      path.push_back(nodes.size() - 1);
    }
    nodes.back().token = id;
    last = text;
  }
  leave(0);
}

}  // namespace clearhead::grammar
