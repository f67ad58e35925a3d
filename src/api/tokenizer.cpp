#include "base/error.h"
#include "loaded/loaded_tokenizer.h"

namespace clearhead {
namespace {

Encoding encode(const LoadedTokenizer& impl, std::string_view text,
                const TokenizeOptions& options) {
  Encoding plain = impl.pipeline().encode(text, options.heartbeat);
  if (options.special) return impl.frame(plain);
  return plain;
}

std::vector<Token> describe(const TextPipeline& pipeline, const Encoding& encoding,
                            const std::function<void()>& heartbeat = {}) {
  std::vector<Token> tokens;
  tokens.reserve(encoding.size());
  for (const EncodedToken& token : encoding) {
    if (heartbeat && tokens.size() % 4096 == 0) heartbeat();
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

std::vector<int> Tokenizer::tokenize(std::string_view text, const TokenizeOptions& options) const {
  return ids_of(encode(*impl_, text, options));
}

std::vector<Token> Tokenizer::tokens(std::string_view text, const TokenizeOptions& options) const {
  return describe(impl_->pipeline(), encode(*impl_, text, options), options.heartbeat);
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
