// The Precompiled normaliser: SentencePiece's rules, applied in the way that `tokenizers` does.
#include "text/character_map.h"
#include "text/stages.h"
#include "text/unicode.h"

namespace clearhead {
namespace {

std::string read_base64(const Json& json) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string_view text = json.as_string();
  while (text.ends_with('=')) text.remove_suffix(1);
  std::string bytes;
  unsigned bits = 0;
  unsigned bit_count = 0;
  for (const char digit : text) {
    const size_t value = kDigits.find(digit);
    if (value == std::string_view::npos) json.reject("base64 is expected");
    bits = bits << 6U | static_cast<unsigned>(value);
    bit_count += 6;
    if (bit_count < 8) continue;
    bit_count -= 8;
    bytes += static_cast<char>(bits >> bit_count);
  }
  return bytes;
}

/// A short grapheme is looked up whole, and a rule for just its start replaces all of it.
/// SentencePiece itself does otherwise, but the ids must be those of `tokenizers`.
AlignedText map_graphemes(const CharacterMap& map, const AlignedText& text) {
  constexpr size_t kMaxWholeBytes = 5;
  const std::string_view bytes = text.str();
  AlignedText result;
  result.reserve(bytes.size());
  const auto rewrite = [&](ByteRange part) {
    const auto rule = map.match(part.in(bytes), CharacterMap::Prefer::shortest);
    if (rule) result.append(rule->replacement, text.origin(part));
    return rule.has_value();
  };
  for (size_t at = 0; at < bytes.size();) {
    const size_t end = grapheme_end(bytes, at);
    if (end - at <= kMaxWholeBytes && rewrite(ByteRange::of(at, end))) at = end;
    while (at < end) {
      const ByteRange c = ByteRange::of(at, at + decode_utf8(bytes, at).size);
      if (!rewrite(c)) result.append(text, c);
      at = c.end;
    }
  }
  return result;
}

}  // namespace

Normalizer read_precompiled(const Json& json) {
  return [map = CharacterMap(read_base64(json["precompiled_charsmap"]), json.source())](
             const AlignedText& text) { return map_graphemes(map, text); };
}

}  // namespace clearhead
