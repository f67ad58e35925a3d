// The unigram model of T5 and XLM-R: each piece has a probability, and the likeliest cut wins.
#include "base/error.h"
#include "base/string_util.h"
#include "text/unigram_search.h"

namespace clearhead {
namespace {

/// `tokenizers` reads a number by rounding its digits to a double and then dividing by a power of
/// ten. That misses a quarter of T5's scores by one bit, which is enough to settle a tie.
double read_score(const Json& json) {
  const double exact = json.as_number();
  const std::string text = fmt::format("{}", exact);
  const size_t point = text.find('.');
  const std::optional<long long> digits = parse_integer(replace_all(text, ".", ""));
  if (point == std::string::npos || !digits) return exact;
  double power = 1;
  for (size_t place = point + 1; place < text.size(); ++place) power *= 10;
  return static_cast<double>(*digits) / power;
}

class Unigram final : public SubwordModel {
 public:
  Unigram(const Json& json, Vocabulary pieces, std::vector<double> scores)
      : SubwordModel(std::move(pieces)),
        unknown_(json["unk_id"].int_or(Search::kNotAPiece, 0, vocabulary().size() - 1)),
        search_(vocabulary(), std::move(scores), unknown_),
        byte_fallback_(json["byte_fallback"].bool_or(false)) {}

  [[nodiscard]] std::vector<Subword> encode(std::string_view word) const override {
    std::vector<Subword> pieces;
    for (const Subword& piece : search_.best_cut(word)) {
      if (piece.id == unknown_) {
        spell_unknown(word, piece.bytes, pieces);
      } else {
        pieces.push_back(piece);
      }
    }
    return pieces;
  }

  [[nodiscard]] bool scores_whole_words() const override { return true; }

 private:
  using Search = UnigramSearch<double>;

  void spell_unknown(std::string_view word, ByteRange run, std::vector<Subword>& out) const {
    if (unknown_ == Search::kNotAPiece) require_unknown(std::nullopt, run.in(word));
    const size_t before = out.size();
    const std::optional<int> id = vocabulary().find(run.in(word));
    if (id || !byte_fallback_ || !spell_in_bytes(word, run, out)) {
      out.push_back({id.value_or(unknown_), run});
    }
    // `tokenizers` places each byte over the whole run.
    for (size_t i = before; i < out.size(); ++i) out[i].bytes = run;
  }

  int unknown_;
  Search search_;
  bool byte_fallback_;
};

std::unique_ptr<SubwordModel> read_scored_pieces(const Json& json, bool exact) {
  const Json vocab = json["vocab"];
  if (vocab.size() == 0 || vocab.size() > Vocabulary::kMaxId) {
    vocab.reject(fmt::format("1 to {} pieces are expected", Vocabulary::kMaxId));
  }
  std::vector<std::string> pieces;
  std::vector<double> scores;
  for (const Json& entry : vocab.items()) {
    if (!entry.is_array() || entry.size() != 2) entry.reject("[piece, score] is expected");
    const std::vector<Json> pair = entry.items();
    pieces.push_back(pair[0].as_string());
    scores.push_back(exact ? pair[1].as_number() : read_score(pair[1]));
  }
  return std::make_unique<Unigram>(json, Vocabulary(std::move(pieces)), std::move(scores));
}

}  // namespace

std::unique_ptr<SubwordModel> read_unigram(const Json& json) {
  return read_scored_pieces(json, false);
}

std::unique_ptr<SubwordModel> read_exact_unigram(const Json& json) {
  return read_scored_pieces(json, true);
}

}  // namespace clearhead
