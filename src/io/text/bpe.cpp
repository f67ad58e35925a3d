// Byte-pair encoding: start from characters, and keep joining the neighbours whose merge was
// learned earliest. That is not the same as taking the longest piece that fits.
#include <algorithm>
#include <numeric>
#include <queue>
#include <tuple>

#include "text/stages.h"
#include "text/subword_model.h"

namespace clearhead {
namespace {

class Bpe final : public SubwordModel {
 public:
  Bpe(Vocabulary pieces, const Json& json)
      : SubwordModel(std::move(pieces)),
        prefix_(read_insertion(json["continuing_subword_prefix"])),
        suffix_(read_insertion(json["end_of_word_suffix"])),
        fuse_unknown_(json["fuse_unk"].bool_or(false)),
        byte_fallback_(json["byte_fallback"].bool_or(false)),
        whole_words_first_(json["ignore_merges"].bool_or(false)) {
    if (json["dropout"].truthy()) json["dropout"].unsupported();
    drops_unknown_ = !json["unk_token"].present();
    if (!drops_unknown_) unknown_ = vocabulary().find(json["unk_token"].as_string());
  }
  Bpe(Vocabulary pieces, const Json& merges, const Json& json) : Bpe(std::move(pieces), json) {
    read_merges(merges);
    index_merges();
  }
  Bpe(Vocabulary pieces, const std::vector<float>& scores)
      : Bpe(std::move(pieces), built_in_stage(R"({"byte_fallback": true})")) {
    find_merges(scores);
    index_merges();
  }

  [[nodiscard]] std::vector<Subword> encode(std::string_view word) const override {
    if (const auto id = whole_words_first_ ? vocabulary().find(word) : std::nullopt) {
      return {{*id, ByteRange::of(0, word.size())}};
    }
    std::vector<Subword> pieces = characters(word);
    merge(pieces);
    return pieces;
  }

  [[nodiscard]] bool marks_continuations() const override {
    return !prefix_.empty() || !suffix_.empty();
  }
  void use_unknown(std::string_view piece) override {
    drops_unknown_ = false;
    unknown_ = vocabulary().find(piece);
  }

 private:
  struct Merge {
    int left;
    int right;
    int rank;
    int result;
  };

  void read_merges(const Json& json) {
    merges_.reserve(json.size());
    int rank = 0;
    for (const Json& entry : json.items()) {
      std::string left;
      std::string right;
      if (entry.is_array() && entry.size() == 2) {
        const std::vector<Json> pair = entry.items();
        left = pair[0].as_string();
        right = pair[1].as_string();
      } else if (const size_t space = entry.as_string().find(' '); space != std::string::npos) {
        left = entry.as_string().substr(0, space);
        right = entry.as_string().substr(space + 1);
      }
      const auto left_id = vocabulary().find(left);
      const auto right_id = vocabulary().find(right);
      const auto result =
          vocabulary().find(left.append(right, std::min(prefix_.size(), right.size())));
      if (!left_id || !right_id || !result) {
        entry.reject("a merge must join two pieces of the vocabulary into a third");
      }
      merges_.push_back({*left_id, *right_id, rank++, *result});
    }
  }

  /// Equal scores have one rank, so that the leftmost wins.
  void find_merges(const std::vector<float>& scores) {
    constexpr size_t kLongestPiece = 512;  // Bounds the work, which grows as its square.
    std::vector<float> falling = scores;
    std::ranges::sort(falling, std::greater<>());
    for (int id = 0; id < vocabulary().size(); ++id) {
      const std::string_view piece = vocabulary().piece(id);
      const auto rank =
          std::ranges::lower_bound(falling, scores[id], std::greater<>()) - falling.begin();
      for (size_t cut = 1; cut < piece.size() && piece.size() <= kLongestPiece; ++cut) {
        const auto left = vocabulary().find(piece.substr(0, cut));
        const auto right = left ? vocabulary().find(piece.substr(cut)) : std::nullopt;
        if (left && right) merges_.push_back({*left, *right, static_cast<int>(rank), id});
      }
    }
  }

  void index_merges() {
    // Of a pair that is listed twice, the later counts.
    std::ranges::sort(merges_, {},
                      [](const Merge& m) { return std::tuple(m.left, m.right, -m.rank); });
    first_merge_.resize(vocabulary().size() + 1);
    for (const Merge& m : merges_) ++first_merge_[m.left + 1];
    std::partial_sum(first_merge_.begin(), first_merge_.end(), first_merge_.begin());
  }

  [[nodiscard]] const Merge* find_merge(int left, int right) const {
    const Merge* end = merges_.data() + first_merge_[left + 1];
    const Merge* found = std::ranges::lower_bound(merges_.data() + first_merge_[left], end, right,
                                                  {}, &Merge::right);
    return found != end && found->right == right ? found : nullptr;
  }

  /// With no token for the unknown, `tokenizers` drops a character that it cannot spell.
  [[nodiscard]] std::vector<Subword> characters(std::string_view word) const {
    std::vector<Subword> pieces;
    bool after_unknown = false;
    std::string marked;
    for (size_t at = 0; at < word.size();) {
      const ByteRange c = ByteRange::of(at, at + decode_utf8(word, at).size);
      at = c.end;
      std::string_view piece = c.in(word);
      if (marks_continuations()) {
        marked.assign(c.begin > 0 ? prefix_ : "").append(piece);
        piece = marked.append(at == word.size() ? suffix_ : "");
      }
      const std::optional<int> id = vocabulary().find(piece);
      if (id) pieces.push_back({*id, c});
      const bool known = id || (byte_fallback_ && fall_back(piece, c, pieces));
      if (!known && !drops_unknown_) {
        if (!fuse_unknown_ || !after_unknown)
          pieces.push_back({require_unknown(unknown_, c.in(word)), c});
        pieces.back().bytes.end = c.end;
      }
      after_unknown = !known;
    }
    return pieces;
  }

  /// Spells a character's piece in bytes, any marks included.
  bool fall_back(std::string_view piece, ByteRange character, std::vector<Subword>& out) const {
    const size_t before = out.size();
    if (!spell_in_bytes(piece, ByteRange::of(0, piece.size()), out)) return false;
    for (size_t i = before; i < out.size(); ++i) {
      const size_t at = std::min<size_t>(character.begin + (i - before), character.end - 1);
      out[i].bytes = ByteRange::of(at, at + 1);
    }
    return true;
  }

  /// A heap over a linked list, so that even a megabyte-long word takes n log n.
  void merge(std::vector<Subword>& pieces) const {
    constexpr int kGone = -1;
    const int count = static_cast<int>(pieces.size());
    std::vector<int> next(count);
    std::vector<int> previous(count);
    using Candidate = std::pair<int, int>;  // The rank, then the left piece's index.
    std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;

    const auto merge_at = [&](int left) -> const Merge* {
      if (left < 0 || pieces[left].id == kGone || next[left] == count) return nullptr;
      return find_merge(pieces[left].id, pieces[next[left]].id);
    };
    const auto offer = [&](int left) {
      if (const Merge* found = merge_at(left)) candidates.emplace(found->rank, left);
    };
    for (int i = 0; i < count; ++i) {
      next[i] = i + 1;
      previous[i] = i - 1;
      offer(i);
    }
    while (!candidates.empty()) {
      const auto [rank, left] = candidates.top();
      candidates.pop();
      const Merge* found = merge_at(left);
      if (found == nullptr || found->rank != rank) continue;  // A neighbour has changed since.
      const int right = next[left];
      pieces[left] = {found->result, {pieces[left].bytes.begin, pieces[right].bytes.end}};
      pieces[right].id = kGone;
      next[left] = next[right];
      if (next[left] < count) previous[next[left]] = left;
      offer(previous[left]);
      offer(left);
    }
    std::erase_if(pieces, [](const Subword& piece) { return piece.id == kGone; });
  }

  std::vector<Merge> merges_;     // Sorted by the left piece's id, and then the right's.
  std::vector<int> first_merge_;  // For each left piece.
  std::optional<int> unknown_;
  bool drops_unknown_ = true;
  std::string prefix_;  // Before each piece but a word's first, as in ##ing.
  std::string suffix_;  // After a word's last piece, as in ing</w>.
  bool fuse_unknown_;
  bool byte_fallback_;
  bool whole_words_first_;
};

}  // namespace

std::unique_ptr<SubwordModel> read_bpe(const Json& json) {
  return std::make_unique<Bpe>(Vocabulary::read(json["vocab"]), json["merges"], json);
}

std::unique_ptr<SubwordModel> make_bpe(const Json& vocab, const Json& merges) {
  return std::make_unique<Bpe>(Vocabulary::read(vocab), merges, Json::empty("no options"));
}

std::unique_ptr<SubwordModel> make_bpe(Vocabulary pieces, const Json& merges,
                                       bool whole_words_first) {
  return std::make_unique<Bpe>(
      std::move(pieces), merges,
      built_in_stage(whole_words_first ? R"({"ignore_merges": true})" : "{}"));
}

std::unique_ptr<SubwordModel> make_scored_bpe(Vocabulary pieces, const std::vector<float>& scores) {
  return std::make_unique<Bpe>(std::move(pieces), scores);
}

}  // namespace clearhead
