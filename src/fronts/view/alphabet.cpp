#include "view/alphabet.h"

#include <algorithm>

#include "base/utf8.h"
#include "text/unicode.h"

namespace clearhead::viewer {

std::optional<Alphabet> Alphabet::of(const TextPipeline& tokenizer) {
  Alphabet alphabet;
  for (int id = 0; id < tokenizer.size(); ++id) {
    const std::string token = tokenizer.bytes(id, false);
    if (token.empty() || tokenizer.is_special(id)) continue;
    const Utf8Char first = decode_utf8(token, 0);
    if (!first.valid || first.size != token.size()) return std::nullopt;
    alphabet.characters_.push_back(token);
    if (is_word_char(first.code)) alphabet.letters_.push_back(token);
  }
  if (alphabet.characters_.empty()) return std::nullopt;
  if (alphabet.letters_.size() < 2) alphabet.letters_ = alphabet.characters_;
  return alphabet;
}

bool Alphabet::has(char character) const {
  return std::ranges::count(characters_, std::string(1, character)) > 0;
}

std::string Alphabet::spell(std::string_view text) const {
  std::string spelled;
  for (const char character : text) {
    if (has(character)) {
      spelled += character;
    } else if (character != ' ') {
      const int rank = character - 'a';
      const auto capital = static_cast<char>('A' + rank);
      spelled += has(capital) ? std::string(1, capital) : letters_[rank % letters_.size()];
    }
  }
  return spelled;
}

}  // namespace clearhead::viewer
