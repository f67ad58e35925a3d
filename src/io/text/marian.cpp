#include "text/marian.h"

#include "base/error.h"
#include "text/character_map.h"
#include "text/unigram_search.h"

namespace clearhead {
namespace {

constexpr std::string_view kSpaceMark = "▁";

/// The size of a leading >>fr<<, which tells a multilingual model what to translate into.
size_t language_code_size(std::string_view text) {
  const size_t end = text.starts_with(">>") ? text.find("<<") : std::string_view::npos;
  return end == std::string_view::npos ? 0 : end + 2;
}

/// Over the pieces that text can match: not </s> or <0x0A>.
UnigramSearch<float> search_of(const SpmFile& file) {
  if (file.is_bpe) file.refuse("the model type BPE");
  std::vector<std::string> pieces;
  std::vector<float> scores;
  for (const SpmFile::Piece& piece : file.pieces) {
    if (piece.type == SpmFile::Piece::Type::user_defined)
      file.refuse("the user-defined symbol " + quote(piece.text));
    if (piece.type != SpmFile::Piece::Type::normal) continue;
    pieces.push_back(piece.text);
    scores.push_back(piece.score);
  }
  return {Vocabulary(std::move(pieces)), std::move(scores)};
}

/// SentencePiece normalises and cuts a whole text at once, so here the "word" is all the text
/// between two special tokens.
class MarianModel final : public SubwordModel {
 public:
  MarianModel(const SpmFile& file, Vocabulary ids, const std::string& unknown)
      : SubwordModel(std::move(ids)),
        map_(file.character_map, file.source),
        search_(search_of(file)),
        unknown_(vocabulary().find(unknown)),
        add_space_(file.add_dummy_prefix),
        squeeze_spaces_(file.remove_extra_whitespaces),
        byte_fallback_(file.byte_fallback) {}

  [[nodiscard]] std::vector<Subword> encode(std::string_view text) const override {
    std::vector<Subword> pieces;
    const size_t start = language_code_size(text);
    if (start > 0) pieces.push_back({id_of(text.substr(0, start)), ByteRange::of(0, start)});

    const AlignedText normal = normalized(text, start);
    std::string_view marked = normal.str();
    while (squeeze_spaces_ && marked.ends_with(kSpaceMark)) marked.remove_suffix(kSpaceMark.size());
    for (const auto& [found, bytes] : search_.best_cut(marked)) {
      if (found != Search::kNotAPiece || !byte_fallback_) {
        pieces.push_back({id_of(bytes.in(marked)), normal.origin(bytes)});
        continue;
      }
      for (uint32_t at = bytes.begin; at < bytes.end; ++at) {
        pieces.push_back({id_of(byte_piece(marked[at])), normal.origin({at, at + 1})});
      }
    }
    return pieces;
  }

  [[nodiscard]] bool scores_whole_words() const override { return true; }

 private:
  using Search = UnigramSearch<float>;

  [[nodiscard]] int id_of(std::string_view piece) const {
    const std::optional<int> id = vocabulary().find(piece);
    return id ? *id : require_unknown(unknown_, piece);
  }

  /// The text from `at` on, with the rules applied and spaces marked.
  [[nodiscard]] AlignedText normalized(std::string_view text, size_t at) const {
    AlignedText result;
    bool owes_space = add_space_;
    bool after_space = true;
    while (at < text.size()) {
      const size_t char_size = decode_utf8(text, at).size;
      auto [size, replacement] =
          map_.match(text.substr(at), CharacterMap::Prefer::longest)
              .value_or(CharacterMap::Rule{char_size, text.substr(at, char_size)});
      const ByteRange origin = ByteRange::of(at, at + size);
      at += size;
      while (squeeze_spaces_ && after_space && replacement.starts_with(' ')) {
        replacement.remove_prefix(1);
      }
      if (owes_space) result.append(kSpaceMark, origin);
      owes_space = false;
      for (const char& byte : replacement) {
        after_space = byte == ' ';
        result.append(after_space ? kSpaceMark : std::string_view(&byte, 1), origin);
      }
      result.require_modest_growth(text.size());
    }
    return result;
  }

  CharacterMap map_;
  Search search_;
  std::optional<int> unknown_;
  bool add_space_;
  bool squeeze_spaces_;
  bool byte_fallback_;
};

}  // namespace

TextPipeline::Parts marian_parts(const SpmFile& file, Vocabulary vocabulary,
                                 const std::string& unknown) {
  const Json decoders = Json::parse(
      R"({"type": "Sequence", "decoders": [{"type": "Metaspace"}, {"type": "ByteFallback"}]})",
      "Marian's decoder");
  return {.model = std::make_unique<MarianModel>(file, std::move(vocabulary), unknown),
          .decoders = read_decoders(decoders)};
}

}  // namespace clearhead
