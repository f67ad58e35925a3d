#include "text/subword_model.h"

#include "base/error.h"

namespace clearhead {

/// Old files leave the type out, and are told apart by their keys.
std::string subword_model_type(const Json& json) {
  if (json["type"].present()) return json["type"].as_string();
  if (json["merges"].present()) return "BPE";
  if (json["max_input_chars_per_word"].present()) return "WordPiece";
  if (json["vocab"].is_object()) return "WordLevel";
  return json["vocab"].is_array() ? "Unigram" : "";
}

bool SubwordModel::spell_in_bytes(std::string_view word, ByteRange part,
                                  std::vector<Subword>& out) const {
  const size_t before = out.size();
  for (uint32_t at = part.begin; at < part.end; ++at) {
    const auto id = vocabulary_.find(byte_piece(word[at]));
    if (!id) {
      out.resize(before);
      return false;
    }
    out.push_back({*id, {at, at + 1}});
  }
  return true;
}

std::string SubwordModel::byte_piece(char byte) {
  return fmt::format("<0x{:02X}>", static_cast<uint8_t>(byte));
}

int SubwordModel::require_unknown(std::optional<int> unknown, std::string_view text) {
  if (unknown) return *unknown;
  fail(ErrorKind::invalid_argument,
       "the tokenizer cannot spell {}, and has no token for the unknown", quote(text));
}

std::unique_ptr<SubwordModel> read_subword_model(const Json& json) {
  const std::string type = subword_model_type(json);
  if (type == "BPE") return read_bpe(json);
  if (type == "WordPiece") return read_word_piece(json);
  if (type == "WordLevel") return read_word_level(json);
  if (type == "Unigram") return read_unigram(json);
  json["type"].unsupported("BPE, WordPiece, WordLevel and Unigram");
}

}  // namespace clearhead
