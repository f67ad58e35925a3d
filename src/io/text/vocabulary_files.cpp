#include "text/vocabulary_files.h"

#include "base/error.h"
#include "base/string_util.h"
#include "formats/file.h"
#include "text/unicode.h"

namespace clearhead {
namespace {

/// The lines of a file, as Unix or Windows saves it.
std::vector<std::string> read_vocabulary_lines(const std::string& path) {
  constexpr uint64_t kMaxBytes = 100'000'000;
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const std::string bytes = read_file(path, kMaxBytes);
  if (const size_t at = valid_utf8_prefix(bytes); at < bytes.size()) {
    fail(ErrorKind::bad_file, "{} is not valid UTF-8 at byte {}", path, at);
  }
  std::vector<std::string> lines;
  for (size_t at = bytes.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
       at < bytes.size();) {
    if (lines.size() > Vocabulary::kMaxId) fail(ErrorKind::bad_file, "{} has too many lines", path);
    const size_t end = std::min(bytes.find('\n', at), bytes.size());
    lines.push_back(bytes.substr(at, end - at));
    if (lines.back().ends_with('\r')) lines.back().pop_back();
    at = end + 1;
  }
  return lines;
}

/// As the list that a tokenizer.json would hold.
Json read_merges_file(const std::string& path) {
  std::vector<std::string> merges;
  for (const std::string& line : read_vocabulary_lines(path)) {
    if (!line.empty() && !line.starts_with("#version")) merges.push_back(json_string(line));
  }
  return Json::parse("[" + join(merges, ",") + "]", path);
}

Json built_in_stage(std::string_view text) { return Json::parse(text, "a built-in stage"); }

std::vector<PreTokenizer> byte_level_steps(const Json& config, bool use_regex) {
  return read_pre_tokenizers(built_in_stage(
      fmt::format(R"({{"type": "ByteLevel", "add_prefix_space": {}, "use_regex": {}}})",
                  config["add_prefix_space"].bool_or(false), use_regex)));
}

}  // namespace

TextPipeline::Parts word_piece_parts(const std::string& vocab_path, const Json& config,
                                     const std::string& unknown) {
  std::vector<std::string> pieces = read_vocabulary_lines(vocab_path);
  for (std::string& piece : pieces) piece.resize(skip_white_space_back(piece, piece.size()));
  Vocabulary vocabulary(std::move(pieces));
  if (!vocabulary.find(unknown)) {
    fail(ErrorKind::bad_file, "{} lacks the unknown token {}", vocab_path, quote(unknown));
  }
  const bool lower = config["do_lower_case"].bool_or(true);
  return {.normalizers = {bert_normalizer(
              {.space_out_chinese = config["tokenize_chinese_chars"].bool_or(true),
               .strip_accents = config["strip_accents"].bool_or(lower),
               .lower = lower})},
          .pre_tokenizers = read_pre_tokenizers(built_in_stage(R"({"type": "BertPreTokenizer"})")),
          .model = make_word_piece(std::move(vocabulary), {.unknown = unknown}),
          .decoders = read_decoders(built_in_stage(R"({"type": "WordPiece"})"))};
}

TextPipeline::Parts gpt2_parts(const std::string& vocab_path, const std::string& merges_path,
                               const Json& config) {
  return {.pre_tokenizers = byte_level_steps(config, true),
          .model = make_bpe(Json::load(vocab_path), read_merges_file(merges_path)),
          .decoders = read_decoders(built_in_stage(R"({"type": "ByteLevel"})"))};
}

TextPipeline::Parts qwen2_parts(const std::string& vocab_path, const std::string& merges_path,
                                const Json& config) {
  constexpr std::string_view kWords =
      R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}|)"
      R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
  TextPipeline::Parts parts = gpt2_parts(vocab_path, merges_path, config);
  parts.normalizers = read_normalizers(built_in_stage(R"({"type": "NFC"})"));
  parts.pre_tokenizers = read_pre_tokenizers(built_in_stage(
      fmt::format(R"({{"type": "Split", "pattern": {{"Regex": {}}}}})", json_string(kWords))));
  for (PreTokenizer& step : byte_level_steps(config, false)) {
    parts.pre_tokenizers.push_back(std::move(step));
  }
  return parts;
}

}  // namespace clearhead
