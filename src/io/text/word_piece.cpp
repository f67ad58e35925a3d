// WordPiece, BERT's model: take the longest piece that fits, and go on from its end with the pieces
// that are marked, as ##ing is, for the inside of a word.
#include "text/piece_trie.h"
#include "text/subword_model.h"

namespace clearhead {
namespace {

class WordPiece final : public SubwordModel {
 public:
  WordPiece(Vocabulary pieces, const WordPieceOptions& options)
      : SubwordModel(std::move(pieces)),
        openings_(vocabulary()),
        continuations_(vocabulary(), options.prefix),
        unknown_(vocabulary().find(options.unknown)),
        max_chars_(options.max_chars) {}

  [[nodiscard]] std::vector<Subword> encode(std::string_view word) const override {
    if (word.size() > max_chars_ && count_chars(word) > max_chars_) return unknown(word);
    std::vector<Subword> pieces;
    for (size_t at = 0; at < word.size(); at = pieces.back().bytes.end) {
      std::optional<Subword> longest;
      (at == 0 ? openings_ : continuations_)
          .for_each_prefix(word.substr(at), [&](int id, size_t size) {
            longest = {id, ByteRange::of(at, at + size)};
          });
      if (!longest) return unknown(word);
      pieces.push_back(*longest);
    }
    return pieces;
  }

  [[nodiscard]] bool marks_continuations() const override { return true; }
  void use_unknown(std::string_view piece) override { unknown_ = vocabulary().find(piece); }

 private:
  [[nodiscard]] std::vector<Subword> unknown(std::string_view word) const {
    return {{require_unknown(unknown_, word), ByteRange::of(0, word.size())}};
  }

  PieceTrie openings_;
  PieceTrie continuations_;
  std::optional<int> unknown_;
  size_t max_chars_;
};

}  // namespace

std::unique_ptr<SubwordModel> make_word_piece(Vocabulary pieces, const WordPieceOptions& options) {
  return std::make_unique<WordPiece>(std::move(pieces), options);
}

std::unique_ptr<SubwordModel> read_word_piece(const Json& json) {
  WordPieceOptions options;
  options.unknown = json["unk_token"].string_or(options.unknown);
  options.prefix = json["continuing_subword_prefix"].string_or(options.prefix);
  options.max_chars = json["max_input_chars_per_word"].int_or(options.max_chars);
  return make_word_piece(Vocabulary::read(json["vocab"]), options);
}

}  // namespace clearhead
