#include "text/added_tokens.h"

#include <algorithm>

#include "text/unicode.h"

namespace clearhead {
namespace {

bool touches_a_word(std::string_view text, size_t begin, size_t end) {
  return (begin > 0 && is_word_char(decode_utf8(text, previous_char(text, begin)).code)) ||
         (end < text.size() && is_word_char(decode_utf8(text, end).code));
}

}  // namespace

AddedToken read_added_token(const Json& json) {
  const bool special = json["special"].bool_or(false);
  return {.content = json["content"].as_string(),
          .special = special,
          .normalized = json["normalized"].bool_or(!special),
          .strip_left = json["lstrip"].bool_or(false),
          .strip_right = json["rstrip"].bool_or(false),
          .single_word = json["single_word"].bool_or(false)};
}

void AddedTokenFinder::add(AddedToken token) {
  if (token.content.empty()) return;
  by_first_byte_[static_cast<unsigned char>(token.content[0])].push_back(std::move(token));
}

std::vector<AddedTokenFinder::Segment> AddedTokenFinder::split(std::string_view text) const {
  std::vector<Segment> segments;
  size_t done = 0;
  for (size_t at = 0; at < text.size();) {
    const AddedToken* longest = nullptr;
    for (const AddedToken& token : by_first_byte_[static_cast<unsigned char>(text[at])]) {
      const bool longer = longest == nullptr || token.content.size() > longest->content.size();
      if (longer && text.substr(at).starts_with(token.content)) longest = &token;
    }
    size_t begin = at;
    at += longest == nullptr ? 1 : longest->content.size();
    if (longest == nullptr || longest->split) continue;
    if (longest->single_word && touches_a_word(text, begin, at)) continue;

    if (longest->strip_left) begin = done + skip_white_space_back(text.substr(done), begin - done);
    if (longest->strip_right) at = skip_white_space(text, at);
    if (begin > done) segments.push_back({ByteRange::of(done, begin), kPlainText});
    segments.push_back({ByteRange::of(begin, at), longest->id});
    done = at;
  }
  if (done < text.size()) segments.push_back({ByteRange::of(done, text.size()), kPlainText});
  return segments;
}

}  // namespace clearhead
