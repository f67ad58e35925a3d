#include "api/token_json.h"

#include "base/utf8.h"

namespace clearhead {

TokenListing::TokenListing(const Tokenizer& tokenizer, const Input& input, bool special) {
  if (input.ids() != nullptr) spelled = tokenizer.detokenize(*input.ids());
  const std::string& text = spelled ? *spelled : *input.text();
  tokens = spelled ? tokenizer.tokens(*input.ids()) : tokenizer.tokens(text, {.special = special});
  for (const char byte : text)
    characters_before.push_back(characters_before.back() + (is_continuation_byte(byte) ? 0 : 1));
}

void TokenListing::write(JsonWriter& json) const {
  json.key("ids").list(tokens, [&](const Token& token) { json.value(token.id); });
  json.key("tokens").list(tokens, [&](const Token& token) { json.value(token.text); });
  json.key("pieces").list(tokens, [&](const Token& token) { json.value(token.piece); });
  json.key("offsets").list(tokens, [&](const Token& token) { json.value(offsets(token)); });
  if (spelled) json.field("text", *spelled);
}

}  // namespace clearhead
