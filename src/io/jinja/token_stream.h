#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "jinja/errors.h"
#include "jinja/lexer.h"
#include "jinja/limits.h"

namespace clearhead::jinja {

/// The parsers' place in a template. Past the last token it keeps giving the `end`.
class TokenStream {
 public:
  explicit TokenStream(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  [[nodiscard]] const Token& peek(size_t ahead = 0) const {
    return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
  }
  [[nodiscard]] int line() const { return peek().line; }
  [[nodiscard]] bool sees(TokenKind kind) const { return peek().kind == kind; }
  /// Whether this keyword or symbol comes next.
  [[nodiscard]] bool sees(std::string_view word, size_t ahead = 0) const {
    const Token& token = peek(ahead);
    return (token.kind == TokenKind::name || token.kind == TokenKind::symbol) && token.text == word;
  }

  const Token& take() { return tokens_[std::min(at_++, tokens_.size() - 1)]; }
  bool accept(std::string_view word) {
    if (!sees(word)) return false;
    ++at_;
    return true;
  }
  void expect(std::string_view word) {
    if (!accept(word)) unexpected(quote(word));
  }
  const std::string& expect_name() {
    if (!sees(TokenKind::name)) unexpected("a name");
    return take().text;
  }

  [[noreturn]] void malformed(std::string_view message) const {
    fail_at(line(), ErrorKind::bad_file, message);
  }
  [[noreturn]] void unexpected(std::string_view wanted) const {
    malformed(fmt::format("expected {}, but found {}", wanted,
                          sees(TokenKind::end) ? "the end" : quote(peek().text)));
  }

  /// Runs `parse` one level further in. All of the parsers' recursion goes through here.
  template <typename Parse>
  auto nested(const Parse& parse) {
    if (++depth_ > kMaxParseDepth) {
      fail_at(line(), ErrorKind::too_large,
              fmt::format("it is nested more than {} levels deep", kMaxParseDepth));
    }
    auto result = parse();
    --depth_;
    return result;
  }

 private:
  std::vector<Token> tokens_;
  size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace clearhead::jinja
