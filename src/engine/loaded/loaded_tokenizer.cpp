#include "loaded/loaded_tokenizer.h"

#include <algorithm>

#include "base/utf8.h"

namespace clearhead {

const grammar::TokenTrie& LoadedTokenizer::trie() const {
  std::call_once(lazy_trie->once, [this] { lazy_trie->trie.emplace(target()); });
  return *lazy_trie->trie;
}

std::optional<int> LoadedTokenizer::special(const std::string& role) const {
  const auto found = files.special.find(role);
  return found == files.special.end() ? std::nullopt : pipeline().find(found->second);
}

Encoding LoadedTokenizer::frame(const Encoding& plain) const {
  Encoding framed = pipeline().frame(plain);
  const bool has_bos = !framed.empty() && framed[0].id == bos;
  if (bos && !has_bos) framed.insert(framed.begin(), {.id = *bos, .text = -1});
  return framed;
}

Encoding LoadedTokenizer::spell(const std::vector<int>& ids, std::string& text) const {
  std::string bytes;
  for (size_t i = 0; i < ids.size(); ++i) bytes += pipeline().bytes(ids[i], i == 0);
  const std::string raw = replace_invalid_utf8(bytes);
  text = pipeline().cleaner().finish(raw);
  std::vector<size_t> place = {0};  // In `text`, of each byte of `raw`, which may have more spaces.
  for (const char byte : raw)
    place.push_back(place.back() + (place.back() < text.size() && text[place.back()] == byte));

  Encoding tokens;
  std::string unfinished;
  size_t done = 0;
  // Tokens that share a character are all placed over it, as they are when text is encoded.
  for (const int id : ids) {
    unfinished += pipeline().bytes(id, tokens.empty());
    const size_t begin = done;
    const size_t whole = unfinished.size() - unfinished_utf8_suffix(unfinished);
    done += replace_invalid_utf8(unfinished.substr(0, whole)).size();
    unfinished.erase(0, whole);
    const size_t end = done + (unfinished.empty() ? 0 : decode_utf8(raw, done).size);
    tokens.push_back({.id = id,
                      .bytes = ByteRange::of(place[std::min(begin, raw.size())],
                                             place[std::min(end, raw.size())])});
  }
  return tokens;
}

}  // namespace clearhead
