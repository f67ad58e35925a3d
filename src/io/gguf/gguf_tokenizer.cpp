#include "gguf/gguf_tokenizer.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/string_util.h"
#include "base/utf8.h"
#include "text/spm_conversion.h"

namespace clearhead {
namespace {

using PieceType = SpmFile::Piece::Type;  // GGUF numbers them as SentencePiece does.
using Parts = TextPipeline::Parts;

/// A file only names the way in which byte-level BPE cuts a text into words.
struct Splitting {
  std::string_view names;
  std::string expression;     ///< Empty is GPT-2's.
  bool digits_first = false;  ///< Each digit is set apart before that.
  bool whole_words = false;   ///< A word that is in the vocabulary is not merged. BOS is usual too.
};

std::vector<Splitting> known_splittings() {
  const std::string contraction = R"((?i:'s|'t|'re|'ve|'m|'ll|'d))";
  const std::string lead = R"([^\r\n\p{L}\p{N}]?)";
  const std::string upper = R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])";
  const std::string lower = R"([\p{Ll}\p{Lm}\p{Lo}\p{M}])";
  const auto rest = [](std::string_view digits, std::string_view slash) {
    return fmt::format(R"(|\p{{N}}{}| ?[^\s\p{{L}}\p{{N}}]+[\r\n{}]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
                       digits, slash);
  };
  const auto cased = [&](const std::string& end) {
    return fmt::format("{0}{1}*{2}+{3}|{0}{1}+{2}*{3}", lead, upper, lower, end);
  };
  const std::string words = contraction + "|" + lead + R"(\p{L}+)";
  return {{"gpt-2 phi-2 mpt olmo modern-bert roberta-bpe granite-docling"},
          {"smollm starcoder refact command-r", "", true},
          {"llama-bpe llama3 llama-v3 falcon3", words + rest("{1,3}", ""), false, true},
          {"dbrx smaug-bpe", words + rest("{1,3}", "")},
          {"qwen2 deepseek-r1-qwen stablelm2", words + rest("", "")},
          {"tekken pixtral", cased("") + rest("", "/"), false, true},
          {"gpt-4o llama4", cased(contraction + "?") + rest("{1,3}", "/")}};
}

class TokenizerReader {
 public:
  explicit TokenizerReader(const GgufFile& file)
      : file_(file),
        kind_(setting("model").string_or("none")),
        tokens_(list(file.text_lists, "tokens")) {}

  TokenizerFiles read() {
    if (tokens_.empty() || kind_ == "none" || kind_ == "no_vocab")
      fail(ErrorKind::not_found, "{} has no tokenizer", file_.metadata.source());
    for (const std::string& token : tokens_)
      require_utf8(token, "a token of " + file_.metadata.source());
    types_ = each_token("token_type", 1);
    Parts parts = kind_ == "gpt2"    ? byte_level()
                  : kind_ == "llama" ? scored_pairs()
                  : kind_ == "bert"  ? word_pieces()
                                     : unigram();
    if (setting("normalizer.nfc").truthy()) {
      parts.normalizers.insert(parts.normalizers.begin(),
                               read_normalizers(built_in_stage(R"({"type": "NFC"})"))[0]);
    }
    add_special_tokens(parts);
    parts.post_processor = framing();
    const PostProcessor::Slot first = parts.post_processor.single.front();

    TokenizerFiles files{TextPipeline(std::move(parts)), std::nullopt,
                         Json::empty(file_.metadata.source())};
    if (first.text < 0) files.chat_start = first.id;
    for (const auto& [own, role] : {std::pair{"bos", "bos"},
                                    {"eos", "eos"},
                                    {"unknown", "unk"},
                                    {"padding", "pad"},
                                    {"seperator", "sep"},
                                    {"mask", "mask"}}) {
      if (const std::optional<int> id = special(own))
        files.special[fmt::format("{}_token", role)] = tokens_[*id];
    }
    return files;
  }

 private:
  [[nodiscard]] Json setting(const std::string& key) const {
    return file_.metadata["tokenizer.ggml." + key];
  }

  template <typename Item>
  static const std::vector<Item>& list(const std::map<std::string, std::vector<Item>>& lists,
                                       const std::string& key) {
    static const std::vector<Item> none;
    const auto found = lists.find("tokenizer.ggml." + key);
    return found == lists.end() ? none : found->second;
  }

  [[nodiscard]] std::vector<float> each_token(const std::string& key, float usual) const {
    const std::vector<double>& given = list(file_.number_lists, key);
    if (!given.empty() && given.size() < tokens_.size()) {
      fail(ErrorKind::bad_file, "{} is damaged: tokenizer.ggml.{} has {} items for {} tokens",
           file_.metadata.source(), key, given.size(), tokens_.size());
    }
    std::vector<float> values(tokens_.size(), usual);
    for (size_t id = 0; id < values.size() && !given.empty(); ++id)
      values[id] = static_cast<float>(std::clamp(given[id], -1e30, 1e30));
    return values;
  }

  [[nodiscard]] bool is(size_t id, PieceType type) const {
    return types_[id] == static_cast<float>(type);
  }

  /// With llama.cpp's defaults, on which older files rely.
  [[nodiscard]] std::optional<int> special(const std::string& role) const {
    static const std::map<std::string, int> usual = {
        {"llama unknown", 0}, {"llama bos", 1},        {"llama eos", 2}, {"bert unknown", 100},
        {"bert bos", 101},    {"bert seperator", 102}, {"t5 eos", 1},    {"t5 unknown", 2}};
    const int last = static_cast<int>(tokens_.size()) - 1;
    if (const Json id = setting(role + "_token_id"); id.present()) return id.as_int(0, last);
    const auto found = usual.find(kind_ + " " + role);
    return found != usual.end() && found->second <= last ? std::optional(found->second)
                                                         : std::nullopt;
  }

  [[nodiscard]] int required(const std::string& role) const {
    if (const std::optional<int> id = special(role)) return *id;
    setting(role + "_token_id").reject("this tokenizer needs that token");
  }

  Parts byte_level() {
    const Json name = setting("pre");
    std::vector<std::string> known;
    for (const Splitting& way : known_splittings()) {
      known.push_back(replace_all(way.names, " ", ", "));
      if (std::ranges::count(split(way.names, ' '), name.string_or("")) == 0) continue;
      adds_bos_ = way.whole_words;
      std::string stages =
          way.digits_first ? R"({"type": "Digits", "individual_digits": true}, )" : "";
      if (!way.expression.empty())
        stages += fmt::format(R"({{"type": "Split", "pattern": {{"Regex": {}}}}}, )",
                              json_string(way.expression));
      stages +=
          fmt::format(R"({{"type": "ByteLevel", "add_prefix_space": false, "use_regex": {}}})",
                      way.expression.empty());
      std::vector<std::string> merges = list(file_.text_lists, "merges");
      if (merges.empty()) setting("merges").reject("byte-level BPE needs them");
      for (std::string& merge : merges) merge = json_string(merge);
      return {.pre_tokenizers = read_pre_tokenizers(
                  built_in_stage(R"({"type": "Sequence", "pretokenizers": [)" + stages + "]}")),
              .model = make_bpe(
                  Vocabulary(tokens_),
                  Json::parse("[" + join(merges, ",") + "]", "the merges of " + name.source()),
                  way.whole_words),
              .decoders = read_decoders(built_in_stage(R"({"type": "ByteLevel"})"))};
    }
    name.unsupported("these pre-tokenizers: " + join(known, ", "));
  }

  Parts scored_pairs() {
    adds_bos_ = true;
    return scored_bpe_parts(Vocabulary(tokens_), each_token("scores", 0),
                            setting("add_space_prefix").bool_or(true));
  }

  /// llama.cpp marks the piece that starts a word, where WordPiece marks the others.
  Parts word_pieces() const {
    constexpr std::string_view kMark = "▁";
    std::vector<std::string> pieces = tokens_;
    for (size_t id = 0; id < pieces.size(); ++id) {
      std::string& piece = pieces[id];
      if (piece.starts_with(kMark)) {
        piece.erase(0, kMark.size());
      } else if (is(id, PieceType::normal)) {
        piece.insert(0, "##");
      }
    }
    const std::string unknown = pieces[required("unknown")];
    const bool lower = setting("normalizer.lowercase").bool_or(true);
    return {
        .normalizers = {bert_normalizer(
            {.strip_accents = setting("normalizer.strip_accents").bool_or(lower), .lower = lower})},
        .pre_tokenizers = read_pre_tokenizers(built_in_stage(R"({"type": "BertPreTokenizer"})")),
        .model = make_word_piece(Vocabulary(std::move(pieces)), {unknown}),
        .decoders = read_decoders(built_in_stage(R"({"type": "WordPiece"})"))};
  }

  Parts unigram() const {
    if (kind_ != "t5") setting("model").unsupported("gpt2, llama, bert and t5");
    SpmFile spm{.source = file_.metadata.source(),
                .unknown_id = required("unknown"),
                .add_dummy_prefix = setting("add_space_prefix").bool_or(false),
                .remove_extra_whitespaces = setting("remove_extra_whitespaces").bool_or(false)};
    const std::vector<float> scores = each_token("scores", 0);
    for (size_t id = 0; id < tokens_.size(); ++id) spm.pieces.push_back({tokens_[id], scores[id]});
    for (const double byte : list(file_.number_lists, "precompiled_charsmap"))
      spm.character_map += static_cast<char>(static_cast<int>(std::clamp(byte, -128.0, 255.0)));
    return plain_parts(std::move(spm), {}, true);
  }

  void add_special_tokens(Parts& parts) const {
    // The files do not say that Phi-3's special tokens swallow the space after them.
    const std::string name = ascii_lower(file_.metadata["general.name"].string_or(""));
    const bool is_phi = name.find("phi-3") != name.npos || name.find("phi3") != name.npos;
    for (int id = 0; id < std::ssize(tokens_); ++id) {
      const std::string& text = tokens_[id];
      const bool special =
          is(id, PieceType::control) || is(id, PieceType::unknown) || ends_a_turn(text);
      if (text.empty() || !(special || is(id, PieceType::user_defined))) continue;
      const bool strips = is_phi && text != "<unk>" && text != "<s>" && text != "<|endoftext|>";
      parts.added_tokens.push_back(
          {.id = id, .content = text, .special = special, .strip_right = strips});
    }
  }

  [[nodiscard]] PostProcessor framing() const {
    if (kind_ == "bert") return bert_framing(required("bos"), required("seperator"));
    const std::string& architecture = file_.metadata["general.architecture"].as_string();
    if (architecture == "bert") return roberta_framing(required("bos"), required("eos"));
    if (architecture == "modern-bert") {
      PostProcessor own =
          bert_framing(required("bos"), special("seperator").value_or(required("eos")));
      for (PostProcessor::Slot& slot : own.pair) slot.type = 0;
      return own;
    }
    const auto if_added = [&](const std::string& role, bool usually) {
      return setting("add_" + role + "_token").bool_or(usually) ? special(role) : std::nullopt;
    };
    return bracket_each_text(if_added("bos", adds_bos_), if_added("eos", kind_ == "t5"));
  }

  const GgufFile& file_;
  std::string kind_;
  const std::vector<std::string>& tokens_;
  std::vector<float> types_;
  bool adds_bos_ = false;  // Unless the file says.
};

}  // namespace

bool ends_a_turn(std::string_view token) {
  constexpr std::array kEndings = {
      "<end_of_turn>", "<eos>",      "<EOT>",      "<|end_of_text|>", "<|endoftext|>",
      "<|end|>",       "<|eom_id|>", "<|eot_id|>", "<|im_end|>",      "<｜end▁of▁sentence｜>"};
  return std::ranges::count(kEndings, token) > 0;
}

TokenizerFiles gguf_tokenizer(const GgufFile& file) { return TokenizerReader(file).read(); }

}  // namespace clearhead
