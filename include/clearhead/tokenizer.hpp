#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "clearhead/options.hpp"

namespace clearhead {

struct Token {
  int id = 0;
  std::string text;       ///< As people read it: " bank". A part of a character shows as \xE6.
  std::string piece;      ///< As the vocabulary spells it: "Ġbank".
  std::size_t begin = 0;  ///< Bytes of the text. Both are 0 for a token that was put in.
  std::size_t end = 0;
};

struct TokenizeOptions {
  bool special = true;  ///< Add the special tokens that the checkpoint's tokenizer adds.
  std::function<void()> heartbeat = {};  ///< Called often in a long text. Throw to abandon it.
};

/// Which files an answer came from.
struct Origin {
  std::string model;
  std::string revision;  ///< The commit on the Hub; empty for a local folder.
  std::string folder;
  /// If `model` is an adapter, the model under it, as NAME@COMMIT or a folder's full path.
  std::string base = {};
};

/// Cheap to copy, and safe to share between threads.
class Tokenizer {
 public:
  [[nodiscard]] std::vector<int> tokenize(std::string_view text,
                                          const TokenizeOptions& options = {}) const;
  /// The same, with each token's text and place.
  [[nodiscard]] std::vector<Token> tokens(std::string_view text,
                                          const TokenizeOptions& options = {}) const;
  /// The tokens that these ids stand for, placed in the text that they spell.
  [[nodiscard]] std::vector<Token> tokens(const std::vector<int>& ids) const;
  [[nodiscard]] std::string detokenize(const std::vector<int>& ids) const;
  [[nodiscard]] const Origin& origin() const;

  struct Impl;
  explicit Tokenizer(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

 private:
  std::shared_ptr<const Impl> impl_;
};

/// Loads a checkpoint's tokenizer without its weights.
Tokenizer load_tokenizer(const std::string& name, const LoadOptions& options = {});

}  // namespace clearhead
