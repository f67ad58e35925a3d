// A text's tokens, grouped into words, so that a span of tokens can be given back as text.
#pragma once

#include <string_view>
#include <vector>

#include "loaded/loaded_model.h"

namespace clearhead {

class WordedText {
 public:
  /// White space always ends a word. transformers has one rule for answers and another for tags.
  enum class Words {
    pre_tokenized,  ///< So does the end of one of the pre-tokenizer's words.
    marked,         ///< The same, but only if the vocabulary marks continuations, as with ##ing.
  };

  /// `text` must outlive it.
  WordedText(const LoadedModel& model, std::string_view text, Words words);

  [[nodiscard]] int size() const { return static_cast<int>(tokens_.size()); }
  [[nodiscard]] Encoding tokens(int first, int count) const {
    return {tokens_.begin() + first, tokens_.begin() + first + count};
  }
  [[nodiscard]] bool opens_word(int token) const { return tokens_[token].opens_word; }
  /// The whole words that tokens `first` to `last` touch, without white space at either end.
  [[nodiscard]] ByteRange words_of(int first, int last) const;
  /// Warns, and is true, if a word is unknown and has an accent apart from its letter. It looks
  /// like a word that the model knows.
  [[nodiscard]] bool warn_of_separate_accents(const LoadedModel& model) const;

 private:
  std::string_view text_;
  Encoding tokens_;
};

/// Finds offsets in characters. It is quick if each is near the one before.
class CharacterCounter {
 public:
  explicit CharacterCounter(std::string_view text) : text_(text) {}

  /// Fills in a TaggedSpan's or an AnswerSpan's text and place.
  void place(ByteRange bytes, auto& span) {
    span.text = bytes.in(text_);
    span.start = before(bytes.begin);
    span.end = before(bytes.end);
    span.start_byte = bytes.begin;
  }

 private:
  size_t before(size_t byte);

  std::string_view text_;
  size_t byte_ = 0;
  size_t characters_ = 0;
};

}  // namespace clearhead
