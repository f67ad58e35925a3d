#include "api/impl.h"
#include "base/error.h"

namespace clearhead {
namespace {

Encoding encode(const Tokenizer::Impl& impl, std::string_view text,
                const TokenizeOptions& options) {
  const Encoding plain = impl.pipeline().encode(text);
  return options.special ? impl.frame(plain) : plain;
}

std::vector<Token> describe(const TextPipeline& pipeline, const Encoding& encoding) {
  std::vector<Token> tokens;
  tokens.reserve(encoding.size());
  for (const EncodedToken& token : encoding) {
    tokens.push_back({token.id, pipeline.label(token.id), pipeline.piece(token.id),
                      token.bytes.begin, token.bytes.end});
  }
  return tokens;
}

void check_ids(const TextPipeline& pipeline, const std::vector<int>& ids) {
  for (const int id : ids) {
    if (id >= 0 && id < pipeline.size()) continue;
    fail(ErrorKind::invalid_argument, "token id {} is outside the vocabulary, which is 0 to {}", id,
         pipeline.size() - 1);
  }
}

}  // namespace

std::optional<int> Tokenizer::Impl::special(const std::string& role) const {
  const auto found = files.special.find(role);
  return found == files.special.end() ? std::nullopt : pipeline().find(found->second);
}

Encoding Tokenizer::Impl::frame(const Encoding& plain) const {
  Encoding framed = pipeline().frame(plain);
  const bool has_bos = !framed.empty() && framed[0].id == bos;
  if (bos && !has_bos) framed.insert(framed.begin(), {.id = *bos, .text = -1});
  return framed;
}

Encoding Tokenizer::Impl::spell(const std::vector<int>& ids, std::string& text) const {
  text = pipeline().decode(ids);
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
    const size_t end = done + (unfinished.empty() ? 0 : decode_utf8(text, done).size);
    tokens.push_back({.id = id, .bytes = ByteRange::of(begin, end)});
  }
  return tokens;
}

std::vector<int> Tokenizer::tokenize(std::string_view text, const TokenizeOptions& options) const {
  return ids_of(encode(*impl_, text, options));
}

std::vector<Token> Tokenizer::tokens(std::string_view text, const TokenizeOptions& options) const {
  return describe(impl_->pipeline(), encode(*impl_, text, options));
}

std::vector<Token> Tokenizer::tokens(const std::vector<int>& ids) const {
  check_ids(impl_->pipeline(), ids);
  std::string text;
  return describe(impl_->pipeline(), impl_->spell(ids, text));
}

std::string Tokenizer::detokenize(const std::vector<int>& ids) const {
  check_ids(impl_->pipeline(), ids);
  return impl_->target().decode(ids);
}

const Origin& Tokenizer::origin() const { return impl_->origin; }

}  // namespace clearhead
