#include <charconv>

#include "base/string_util.h"
#include "text/byte_level.h"
#include "text/stages.h"

namespace clearhead {
namespace {

Decoder word_piece(const Json& json) {
  return [prefix = read_insertion(json["prefix"], "##"), tidy = json["cleanup"].bool_or(true)](
             std::string& piece, bool first) {
    if (!first) piece = piece.starts_with(prefix) ? piece.substr(prefix.size()) : " " + piece;
    if (!tidy) return;
    for (const std::string_view spaced :
         {" .", " ?", " !", " ,", " n't", " 'm", " 's", " 've", " 're"}) {
      piece = replace_all(piece, spaced, spaced.substr(1));
    }
  };
}

Decoder restore_spaces(const Json& json) {
  return [meta = Metaspace(json)](std::string& piece, bool first) {
    const bool was_prepended = first && meta.prepend != Metaspace::Prepend::never;
    piece = replace_all(piece, meta.mark, was_prepended ? "" : " ");
  };
}

Decoder end_words(const Json& json) {
  const std::string suffix = read_insertion(json["suffix"], "</w>");
  if (suffix.empty()) json["suffix"].reject("a suffix is expected");
  return [suffix](std::string& piece, bool /*first*/) { piece = replace_all(piece, suffix, " "); };
}

Decoder replace_in_piece(const Json& json) {
  if (json["pattern"]["Regex"].present()) json["pattern"].unsupported("a String here");
  const std::string from = json["pattern"]["String"].as_string();
  const std::string to = json["content"].as_string();
  if (to.size() > from.size()) json["content"].unsupported("a replacement that is no longer");
  return [from, to](std::string& piece, bool /*first*/) { piece = replace_all(piece, from, to); };
}

/// <0x0A> stands for that byte.
void byte_fallback(std::string& piece, bool /*first*/) {
  if (piece.size() != 6 || !piece.starts_with("<0x") || !piece.ends_with('>')) return;
  unsigned byte = 0;
  if (std::from_chars(&piece[3], &piece[5], byte, 16).ptr == &piece[5]) {
    piece.assign(1, static_cast<char>(byte));
  }
}

/// Once the pieces are `fused` into one text, only its first has a start to strip.
Decoder strip_piece(const Json& json, bool fused) {
  if (json["stop"].truthy()) json["stop"].unsupported("0");
  return [content = read_insertion(json["content"]), count = json["start"].int_or(0, 0, 64), fused](
             std::string& piece, bool first) {
    if (fused && !first) return;
    for (int i = 0; i < count && piece.starts_with(content); ++i) piece.erase(0, content.size());
  };
}

}  // namespace

Decoders read_decoders(const Json& json) {
  if (!json.present()) {
    return {{[](std::string& piece, bool first) { piece.insert(0, first ? "" : " "); }}};
  }
  Decoders decoders;
  bool fused = false;
  for (const Json& stage : flatten_stages(json, "decoders")) {
    const std::string& type = stage["type"].as_string();
    if (type == "ByteLevel") {
      decoders.steps.emplace_back([](std::string& piece, bool) { piece = chars_to_bytes(piece); });
      decoders.byte_level = true;
    } else if (type == "BPEDecoder") {
      decoders.steps.push_back(end_words(stage));
      decoders.spaces_trail = true;
    } else if (type == "WordPiece") {
      decoders.steps.push_back(word_piece(stage));
    } else if (type == "Metaspace") {
      if (Metaspace(stage).mark.empty()) stage["replacement"].reject("a character is expected");
      decoders.steps.push_back(restore_spaces(stage));
    } else if (type == "Replace") {
      decoders.steps.push_back(replace_in_piece(stage));
    } else if (type == "ByteFallback") {
      decoders.steps.emplace_back(byte_fallback);
    } else if (type == "Strip") {
      decoders.steps.push_back(strip_piece(stage, fused));
    } else if (type == "Fuse") {
      fused = true;
    } else {
      stage["type"].unsupported();
    }
  }
  return decoders;
}

}  // namespace clearhead
