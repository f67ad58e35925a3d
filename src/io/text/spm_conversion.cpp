#include "text/spm_conversion.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "base/error.h"
#include "base/string_util.h"
#include "formats/base64.h"

namespace clearhead {
namespace {

using Pieces = std::vector<SpmFile::Piece>;
using PieceType = SpmFile::Piece::Type;

/// The file holds no merges. So each way to cut one of `ranked` into two others is one.
std::string list_merges(const Pieces& ranked) {
  constexpr size_t kMaxPieceBytes = 8000;  // SentencePiece's own limit.
  std::unordered_set<std::string_view> known;
  for (const SpmFile::Piece& piece : ranked) known.insert(piece.text);
  std::vector<std::string> merges;
  for (const SpmFile::Piece& piece : ranked) {
    const std::string_view text = piece.text;
    if (text.size() > kMaxPieceBytes)
      fail(ErrorKind::bad_file, "the tokenizer's piece {} is too long", quote(text));
    for (size_t cut = 1; cut < text.size(); ++cut) {
      if (!known.contains(text.substr(0, cut)) || !known.contains(text.substr(cut))) continue;
      merges.push_back(
          fmt::format("[{},{}]", json_string(text.substr(0, cut)), json_string(text.substr(cut))));
    }
  }
  return join(merges, ",");
}

/// `options` are further members of the model's JSON.
std::unique_ptr<SubwordModel> bpe_of(const SpmFile& file, const Pieces& ranked,
                                     std::string_view options) {
  std::vector<std::string> vocab;
  vocab.reserve(file.pieces.size());
  for (const SpmFile::Piece& piece : file.pieces)
    vocab.push_back(fmt::format("{}:{}", json_string(piece.text), vocab.size()));
  return read_bpe(
      Json::parse(fmt::format(R"({{"vocab": {{{}}}, "merges": [{}], "fuse_unk": true, {}}})",
                              join(vocab, ","), list_merges(ranked), options),
                  file.source));
}

Json unigram_json(const SpmFile& file, const Pieces& pieces, int unknown_id, bool byte_fallback) {
  std::vector<std::string> vocab;
  vocab.reserve(pieces.size());
  for (const SpmFile::Piece& piece : pieces)
    vocab.push_back(fmt::format("[{},{}]", json_string(piece.text), double{piece.score}));
  return Json::parse(fmt::format(R"({{"vocab": [{}], "unk_id": {}, "byte_fallback": {}}})",
                                 join(vocab, ","), unknown_id, byte_fallback),
                     file.source);
}

std::vector<Normalizer> character_rules(const SpmFile& file) {
  if (file.character_map.empty()) return {};
  return {read_precompiled(
      Json::parse(fmt::format(R"({{"precompiled_charsmap": "{}"}})", base64(file.character_map)),
                  file.source))};
}

Json sequence_of(std::string_view key, const std::vector<std::string>& stages) {
  return built_in_stage(
      fmt::format(R"({{"type": "Sequence", "{}": [{}]}})", key, join(stages, ",")));
}

/// `kind` is "String" or "Regex".
std::string replace_stage(std::string_view kind, std::string_view from, std::string_view to) {
  return fmt::format(R"({{"type": "Replace", "pattern": {{"{}": {}}}, "content": "{}"}})", kind,
                     json_string(from), to);
}

Decoders space_decoders(bool byte_fallback, bool strips_first) {
  std::vector<std::string> stages = {replace_stage("String", "▁", " ")};
  if (byte_fallback) stages.emplace_back(R"({"type": "ByteFallback"})");
  stages.emplace_back(R"({"type": "Fuse"})");
  if (strips_first) stages.emplace_back(R"({"type": "Strip", "content": " ", "start": 1})");
  return read_decoders(sequence_of("decoders", stages));
}

/// A name that another piece keeps is not given twice.
void rename_pieces(Pieces& pieces, const std::map<int, std::string>& new_names) {
  std::set<std::string> kept;
  for (int id = 0; id < std::ssize(pieces); ++id) {
    if (!new_names.contains(id)) kept.insert(pieces[id].text);
  }
  for (const auto& [id, name] : new_names) {
    if (id < std::ssize(pieces) && !kept.contains(name)) pieces[id].text = name;
  }
}

Pieces of_type(Pieces pieces, PieceType type) {
  std::erase_if(pieces, [type](const SpmFile::Piece& piece) { return piece.type != type; });
  return pieces;
}

/// Makes a word of each, and takes the longest where several fit.
std::string isolate_stage(Pieces symbols) {
  std::ranges::stable_sort(symbols, std::greater<>(),
                           [](const SpmFile::Piece& piece) { return piece.text.size(); });
  std::vector<std::string> choices;
  for (const SpmFile::Piece& symbol : symbols) {
    std::string& escaped = choices.emplace_back();
    for (const char byte : symbol.text) {
      if (std::string_view(R"(\^$.|?*+()[]{})").find(byte) != std::string_view::npos)
        escaped += '\\';
      escaped += byte;
    }
  }
  return fmt::format(R"({{"type": "Split", "pattern": {{"Regex": {}}}, "behavior": "Isolated"}})",
                     json_string(join(choices, "|")));
}

std::vector<Normalizer> plain_normalizers(const SpmFile& file, bool legacy) {
  std::vector<std::string> stages;
  if (file.remove_extra_whitespaces)
    stages = {replace_stage("Regex", R"(\A +| +\z)", ""), replace_stage("Regex", " {2,}", " ")};
  stages.push_back(replace_stage("String", " ", "▁"));
  // Metaspace puts no mark before one that is there, but SentencePiece does.
  if (file.add_dummy_prefix && legacy) stages.push_back(replace_stage("Regex", R"(\A▁)", "▁▁"));
  std::vector<Normalizer> normalizers = character_rules(file);
  for (Normalizer& stage : read_normalizers(sequence_of("normalizers", stages)))
    normalizers.push_back(std::move(stage));
  return normalizers;
}

}  // namespace

TextPipeline::Parts llama_parts(const SpmFile& file) {
  return {.model = bpe_of(file, file.pieces, R"("byte_fallback": true)")};
}

TextPipeline::Parts gemma_parts(const SpmFile& file) {
  return {.normalizers = read_normalizers(built_in_stage(replace_stage("String", " ", "▁"))),
          .model = bpe_of(file, file.pieces, R"("byte_fallback": true, "unk_token": "<unk>")"),
          .decoders = space_decoders(true, false)};
}

TextPipeline::Parts scored_bpe_parts(Vocabulary pieces, const std::vector<float>& scores,
                                     bool add_space) {
  std::vector<std::string> stages = {replace_stage("String", " ", "▁")};
  if (add_space) stages.emplace_back(R"({"type": "Prepend", "prepend": "▁"})");
  return {.normalizers = read_normalizers(sequence_of("normalizers", stages)),
          .model = make_scored_bpe(std::move(pieces), scores),
          .decoders = space_decoders(true, add_space)};
}

TextPipeline::Parts t5_parts(const SpmFile& file, int extra_ids) {
  Pieces pieces = file.pieces;
  for (int i = extra_ids - 1; i >= 0; --i) pieces.push_back({fmt::format("<extra_id_{}>", i)});
  return {.normalizers = character_rules(file),
          .model = read_exact_unigram(unigram_json(file, pieces, 2, false))};
}

TextPipeline::Parts xlm_roberta_parts(const SpmFile& file, const std::vector<std::string>& first,
                                      const std::string& mask) {
  Pieces pieces;
  for (const std::string& text : first) pieces.push_back({text});
  for (size_t id = 3; id < file.pieces.size(); ++id) pieces.push_back(file.pieces[id]);
  pieces.push_back({mask});
  return {.normalizers = character_rules(file),
          .model = read_exact_unigram(unigram_json(file, pieces, 3, false))};
}

TextPipeline::Parts plain_parts(SpmFile file, const std::map<int, std::string>& new_names,
                                bool legacy) {
  if (file.is_bpe) rename_pieces(file.pieces, new_names);
  const Pieces symbols = of_type(file.pieces, PieceType::user_defined);
  std::vector<std::string> splits;
  if (file.add_dummy_prefix) {
    splits.push_back(
        fmt::format(R"({{"type": "Metaspace", "prepend_scheme": "{}", "split": false}})",
                    legacy ? "always" : "first"));
  }
  if (!symbols.empty()) splits.push_back(isolate_stage(symbols));
  TextPipeline::Parts parts{
      .normalizers = plain_normalizers(file, legacy),
      .pre_tokenizers = read_pre_tokenizers(sequence_of("pretokenizers", splits)),
      .decoders = space_decoders(file.byte_fallback, file.add_dummy_prefix)};
  if (!file.is_bpe) {
    parts.model =
        read_unigram(unigram_json(file, file.pieces, file.unknown_id, file.byte_fallback));
    return parts;
  }
  Pieces ranked = of_type(file.pieces, PieceType::normal);
  std::ranges::stable_sort(ranked, std::greater<>(), &SpmFile::Piece::score);
  parts.model = bpe_of(
      file, ranked,
      fmt::format(R"("byte_fallback": {}, "unk_token": {}, "ignore_merges": {})",
                  file.byte_fallback, json_string(file.special["unk_token"]), !symbols.empty()));
  return parts;
}

}  // namespace clearhead
