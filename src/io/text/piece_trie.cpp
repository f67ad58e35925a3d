#include "text/piece_trie.h"

#include <algorithm>
#include <queue>

#include "base/error.h"

namespace clearhead {

PieceTrie::PieceTrie(const Vocabulary& vocabulary, std::string_view prefix) : labels_(1, '\0') {
  std::vector<std::pair<std::string_view, int>> sorted;
  for (int id = 0; id < vocabulary.size(); ++id) {
    const std::string_view piece = vocabulary.piece(id);
    if (piece.size() > kMaxPieceBytes) {
      fail(ErrorKind::unsupported, "the tokenizer's piece {} is longer than {} bytes", quote(piece),
           kMaxPieceBytes);
    }
    if (piece.starts_with(prefix)) sorted.emplace_back(piece.substr(prefix.size()), id);
  }
  std::ranges::sort(sorted);

  // A node is a run of the sorted pieces that agree in their first `depth` bytes.
  struct Run {
    size_t begin;
    size_t end;
    size_t depth;
  };
  std::queue<Run> waiting;
  for (waiting.push({0, sorted.size(), 0}); !waiting.empty(); waiting.pop()) {
    auto [at, end, depth] = waiting.front();
    nodes_.push_back({static_cast<uint32_t>(labels_.size()), kNoPiece});
    while (at < end && sorted[at].first.size() == depth) nodes_.back().id = sorted[at++].second;
    while (at < end) {
      const size_t begin = at;
      labels_ += sorted[at].first[depth];
      while (at < end && sorted[at].first[depth] == labels_.back()) ++at;
      waiting.push({begin, at, depth + 1});
    }
  }
  nodes_.push_back({static_cast<uint32_t>(labels_.size()), kNoPiece});
}

}  // namespace clearhead
