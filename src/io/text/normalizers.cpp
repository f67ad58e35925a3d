#include <algorithm>
#include <array>

#include "text/pattern.h"
#include "text/stages.h"
#include "text/unicode.h"

namespace clearhead {
namespace {

Normalizer normal_form(NormalForm form) {
  return [form](const AlignedText& text) { return normalize(text, form); };
}

Normalizer replace(const Json& json) {
  return [pattern = read_pattern(json["pattern"]),
          content = read_insertion(json["content"])](const AlignedText& text) {
    std::vector<ByteRange> matches;
    pattern(text.str(), matches);
    AlignedText result;
    uint32_t done = 0;
    for (const ByteRange match : matches) {
      result.append(text, {done, match.begin});
      result.append(content, text.origin({std::max(match.end, 1U) - 1, match.end}));
      done = match.end;
    }
    result.append(text, {done, text.all().end});
    return result;
  };
}

Normalizer prepend(const Json& json) {
  return [prefix = read_insertion(json["prepend"])](const AlignedText& text) {
    AlignedText result;
    if (text.size() > 0) result.append(prefix, text.origin({0, 1}));
    result.append(text, text.all());
    return result;
  };
}

Normalizer strip(const Json& json) {
  return [left = json["strip_left"].bool_or(true),
          right = json["strip_right"].bool_or(true)](const AlignedText& text) {
    const size_t begin = left ? skip_white_space(text.str(), 0) : 0;
    const size_t end = right ? skip_white_space_back(text.str(), text.size()) : text.size();
    AlignedText result;
    result.append(text, ByteRange::of(begin, std::max(begin, end)));
    return result;
  };
}

Normalizer read_bert_normalizer(const Json& json) {
  const bool lower = json["lowercase"].bool_or(true);
  return bert_normalizer({.clean = json["clean_text"].bool_or(true),
                          .space_out_chinese = json["handle_chinese_chars"].bool_or(true),
                          .strip_accents = json["strip_accents"].bool_or(lower),
                          .lower = lower});
}

Normalizer read_normalizer(const Json& json) {
  const std::string& type = json["type"].as_string();
  if (type == "NFC") return normal_form({.compose = true, .compatibility = false});
  if (type == "NFD") return normal_form({.compose = false, .compatibility = false});
  if (type == "NFKC") return normal_form({.compose = true, .compatibility = true});
  if (type == "NFKD") return normal_form({.compose = false, .compatibility = true});
  if (type == "Lowercase") return [](const AlignedText& text) { return lowercase(text); };
  if (type == "StripAccents") return [](const AlignedText& text) { return text.without(is_mark); };
  if (type == "Replace") return replace(json);
  if (type == "Prepend") return prepend(json);
  if (type == "Strip") return strip(json);
  if (type == "BertNormalizer") return read_bert_normalizer(json);
  if (type == "Precompiled") return read_precompiled(json);
  json["type"].unsupported();
}

}  // namespace

std::vector<Normalizer> read_normalizers(const Json& json) {
  std::vector<Normalizer> normalizers;
  for (const Json& stage : flatten_stages(json, "normalizers")) {
    normalizers.push_back(read_normalizer(stage));
  }
  return normalizers;
}

}  // namespace clearhead
