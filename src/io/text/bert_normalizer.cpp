#include <algorithm>
#include <array>

#include "text/stages.h"
#include "text/unicode.h"

namespace clearhead {
namespace {

/// The blocks of ideographs that `tokenizers` lists. Its sixth starts 256 characters late.
bool is_chinese(char32_t code) {
  constexpr std::array<std::pair<char32_t, char32_t>, 7> kBlocks = {{{0x3400, 0x4DBF},
                                                                     {0x4E00, 0x9FFF},
                                                                     {0xF900, 0xFAFF},
                                                                     {0x20000, 0x2A6DF},
                                                                     {0x2A700, 0x2B81F},
                                                                     {0x2B920, 0x2CEAF},
                                                                     {0x2F800, 0x2FA1F}}};
  return std::ranges::any_of(
      kBlocks, [code](const auto& block) { return block.first <= code && code <= block.second; });
}

bool is_noise(char32_t code) {
  if (code == '\t' || code == '\n' || code == '\r') return false;
  return code == 0xFFFD || is_control(code);
}

/// Everything that can be done a character at a time, which for ASCII is everything.
AlignedText tidy_characters(const AlignedText& text, const BertNormalizerOptions& options) {
  AlignedText tidy;
  tidy.reserve(text.size());
  text.for_each_char([&](char32_t code, ByteRange origin) {
    if (code >= ' ' && code <= '~') {
      const bool to_lower = options.lower && code >= 'A' && code <= 'Z';
      tidy.append(to_lower ? code - U'A' + U'a' : code, origin);
    } else if (options.space_out_chinese && is_chinese(code)) {
      for (const char32_t part : {U' ', code, U' '}) tidy.append(part, origin);
    } else if (!options.clean) {
      tidy.append(code, origin);
    } else if (!is_noise(code)) {
      tidy.append(is_white_space(code) ? U' ' : code, origin);
    }
  });
  return tidy;
}

}  // namespace

Normalizer bert_normalizer(BertNormalizerOptions options) {
  return [options](const AlignedText& text) {
    AlignedText result = tidy_characters(text, options);
    if (is_ascii(result.str())) return result;
    if (options.strip_accents) {
      result =
          normalize(result, {.compose = false, .compatibility = false}).without(is_nonspacing_mark);
    }
    if (options.lower) result = lowercase(result);
    return result;
  };
}

}  // namespace clearhead
