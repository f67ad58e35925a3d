#include "text/words.h"

#include <algorithm>

#include "base/error.h"
#include "base/string_util.h"
#include "text/unicode.h"

namespace clearhead {
namespace {

bool inside_a_word(std::string_view text, size_t at) {
  return at > 0 && at < text.size() && is_word_char(decode_utf8(text, at).code) &&
         is_word_char(decode_utf8(text, previous_char(text, at)).code);
}

std::vector<int> tokens_over(const Encoding& tokens, ByteRange range) {
  std::vector<int> positions;
  for (size_t i = 0; i < tokens.size(); ++i) {
    const ByteRange bytes = tokens[i].bytes;
    if (bytes.begin < range.end && range.begin < bytes.end)
      positions.push_back(static_cast<int>(i));
  }
  return positions;
}

/// Whether the tokens hold that range and nothing else but white space.
bool cover_exactly(std::string_view text, const Encoding& tokens, const std::vector<int>& positions,
                   ByteRange range) {
  const ByteRange covered{tokens[positions.front()].bytes.begin,
                          tokens[positions.back()].bytes.end};
  return trim(covered.in(text)).size() == range.end - range.begin;
}

bool is_cjk(std::string_view word) { return display_width(decode_utf8(word, 0).code) == 2; }

}  // namespace

std::vector<std::vector<int>> find_word(std::string_view text, const Encoding& tokens,
                                        std::string_view word) {
  require_utf8(word, "the word");
  word = trim(word);
  if (word.empty()) fail(ErrorKind::invalid_argument, "the word to look for is empty");
  if (!tokens.empty()) {  // Leave out what truncation cut.
    const auto end_of = [](const EncodedToken& token) { return token.bytes.end; };
    text = text.substr(0, std::ranges::max(tokens, {}, end_of).bytes.end);
  }
  const AlignedText lower = lowercase(AlignedText(text, ByteRange::of(0, text.size())));
  const std::string lower_word = lowercase(word);

  std::vector<std::vector<int>> whole;
  std::vector<std::vector<int>> parts;
  for (size_t at = lower.str().find(lower_word); at != std::string::npos;
       at = lower.str().find(lower_word, at + lower_word.size())) {
    const ByteRange range = lower.origin(ByteRange::of(at, at + lower_word.size()));
    std::vector<int> positions = tokens_over(tokens, range);
    if (positions.empty()) continue;
    // Chinese and Japanese put no space between words, so any run of their characters may be one.
    if (is_cjk(word) || (!inside_a_word(text, range.begin) && !inside_a_word(text, range.end))) {
      whole.push_back(std::move(positions));
    } else if (cover_exactly(text, tokens, positions, range)) {
      parts.push_back(std::move(positions));
    }
  }
  if (!whole.empty()) return whole;
  if (!parts.empty()) return parts;
  fail(ErrorKind::invalid_argument, "the text has no word {}; the nearest is {}", quote(word),
       quote(nearest(word, split_words(text))));
}

std::string bare_word(std::string_view word) {
  size_t begin = 0;
  size_t end = word.size();
  while (begin < end && is_punctuation(decode_utf8(word, begin).code)) {
    begin += decode_utf8(word, begin).size;
  }
  while (begin < end && is_punctuation(decode_utf8(word, previous_char(word, end)).code)) {
    end = previous_char(word, end);
  }
  const std::string_view core = word.substr(begin, end - begin);
  const AlignedText lower = lowercase(AlignedText(core, ByteRange::of(0, core.size())));
  return normalize(lower, {.compose = true, .compatibility = false}).str();
}

std::vector<std::string> split_words(std::string_view text) {
  std::vector<std::string> words;
  for (size_t at = skip_white_space(text, 0); at < text.size(); at = skip_white_space(text, at)) {
    const size_t begin = at;
    while (at < text.size() && !is_white_space(decode_utf8(text, at).code)) {
      at += decode_utf8(text, at).size;
    }
    words.emplace_back(text.substr(begin, at - begin));
  }
  return words;
}

}  // namespace clearhead
