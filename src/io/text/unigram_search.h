#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string_view>
#include <type_traits>
#include <vector>

#include "text/piece_trie.h"
#include "text/subword_model.h"

namespace clearhead {

/// Viterbi's search for the cut of a text whose pieces' log-probabilities have the greatest sum.
/// Rounding settles ties such as 0|00 against 00|0, so `Score` is the type that the library being
/// matched adds in: double for `tokenizers`, float for SentencePiece.
template <typename Score>
class UnigramSearch {
 public:
  static constexpr int kNotAPiece = -1;

  /// `scores` has one for each piece. A run of unknown characters gets the id `unknown`.
  UnigramSearch(const Vocabulary& pieces, std::vector<Score> scores, int unknown = kNotAPiece)
      : trie_(pieces), scores_(std::move(scores)), unknown_(unknown) {
    constexpr Score kUnknownPenalty = 10;
    if (!scores_.empty()) unknown_score_ = std::ranges::min(scores_) - kUnknownPenalty;
  }

  [[nodiscard]] std::vector<Subword> best_cut(std::string_view text) const {
    const std::vector<Path> best = best_paths(text);
    std::vector<Subword> cut;
    for (size_t end = text.size(); end > 0; end -= best[end].last_size) {
      const Subword piece{best[end].last_id, ByteRange::of(end - best[end].last_size, end)};
      if (piece.id == unknown_ && !cut.empty() && cut.back().id == unknown_) {
        cut.back().bytes.begin = piece.bytes.begin;
      } else {
        cut.push_back(piece);
      }
    }
    std::ranges::reverse(cut);
    return cut;
  }

 private:
  struct Path {
    Score score = 0;
    int last_id = 0;
    uint32_t last_size = 0;  // 0 until a path is found.
  };

  /// For each place in the text, the best path that ends there.
  [[nodiscard]] std::vector<Path> best_paths(std::string_view text) const {
    std::vector<Path> best(text.size() + 1);
    for (size_t at = 0; at < text.size();) {
      if constexpr (std::is_same_v<Score, float>) keep_scores_small(best, at);
      const auto offer = [&](int id, size_t size, Score score) {
        const Path longer{best[at].score + score, id, static_cast<uint32_t>(size)};
        Path& rival = best[at + size];
        if (rival.last_size == 0 || longer.score > rival.score) rival = longer;
      };
      const size_t char_size = decode_utf8(text, at).size;
      bool char_is_known = false;
      trie_.for_each_prefix(text.substr(at), [&](int id, size_t size) {
        offer(id, size, scores_[id]);
        char_is_known = char_is_known || size == char_size;
      });
      if (!char_is_known) offer(unknown_, char_size, unknown_score_);
      at += char_size;
    }
    return best;
  }

  /// A large float cannot tell close paths apart, and only their differences matter.
  static void keep_scores_small(std::vector<Path>& best, size_t at) {
    constexpr Score kLarge = 100'000;
    const Score shift = best[at].score;
    if (std::abs(shift) <= kLarge) return;
    const size_t end = std::min(best.size(), at + PieceTrie::kMaxPieceBytes);
    for (; at < end; ++at) best[at].score -= shift;
  }

  PieceTrie trie_;
  std::vector<Score> scores_;
  int unknown_;
  Score unknown_score_ = 0;
};

}  // namespace clearhead
