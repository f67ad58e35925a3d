#include "embed/worded_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/utf8.h"
#include "text/unicode.h"

namespace clearhead {

WordedText::WordedText(const LoadedModel& model, std::string_view text, Words words) : text_(text) {
  const LoadedTokenizer& tokenizer = model.require_tokenizer();
  require_utf8(text, "the text");
  tokens_ = tokenizer.pipeline().encode(text, model.heartbeat);
  const bool trusts_tokenizer =
      words == Words::pre_tokenized || tokenizer.pipeline().model().marks_continuations();
  const std::optional<int> unknown = tokenizer.special("unk_token");
  const auto is_space = [&](size_t byte) {
    return byte < text.size() && is_white_space(decode_utf8(text, byte).code);
  };
  for (size_t i = 0; i < tokens_.size(); ++i) {
    EncodedToken& token = tokens_[i];
    const size_t begin = token.bytes.begin;
    // The tokens of one character all start where it does.
    const bool goes_on = i > 0 && begin < tokens_[i - 1].bytes.end;
    const bool after_space =
        begin > 0 && !goes_on && (is_space(previous_char(text, begin)) || is_space(begin));
    token.opens_word = i == 0 || after_space || (trusts_tokenizer && token.opens_word) ||
                       (words == Words::marked && token.id == unknown);
  }
}

ByteRange WordedText::words_of(int first, int last) const {
  while (!opens_word(first)) --first;
  while (last + 1 < size() && !opens_word(last + 1)) ++last;
  const uint32_t begin = tokens_[first].bytes.begin;
  const std::string_view words =
      ByteRange{begin, std::max(begin, tokens_[last].bytes.end)}.in(text_);
  const size_t start = skip_white_space(words, 0);
  if (start == words.size()) return {begin, begin};
  return ByteRange::of(begin + start, begin + skip_white_space_back(words, words.size()));
}

bool WordedText::warn_of_separate_accents(const LoadedModel& model) const {
  const std::optional<int> unknown = model.require_tokenizer().special("unk_token");
  const auto word = std::ranges::find_if(tokens_, [&](const EncodedToken& token) {
    if (token.id != unknown) return false;
    const AlignedText composed =
        normalize({text_, token.bytes}, {.compose = true, .compatibility = false});
    return count_chars(composed.str()) < count_chars(token.bytes.in(text_));
  });
  if (word == tokens_.end()) return false;
  model.warn(fmt::format(
      "the model cannot read \"{}\", whose accents are stored apart from their letters; convert "
      "the text to Unicode's composed form, NFC",
      word->bytes.in(text_)));
  return true;
}

size_t CharacterCounter::before(size_t byte) {
  const size_t between = count_chars(
      text_.substr(std::min(byte, byte_), std::max(byte, byte_) - std::min(byte, byte_)));
  characters_ = byte >= byte_ ? characters_ + between : characters_ - between;
  byte_ = byte;
  return characters_;
}

}  // namespace clearhead
