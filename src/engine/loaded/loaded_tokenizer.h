#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "clearhead/tokenizer.hpp"
#include "grammar/token_trie.h"
#include "text/tokenizer_files.h"

namespace clearhead {

struct LoadedTokenizer {
  Origin origin;
  TokenizerFiles files;
  std::optional<int> bos;  ///< Set if the user asked for it.
  struct LazyTrie {
    std::once_flag once;
    std::optional<grammar::TokenTrie> trie;
  };
  std::shared_ptr<LazyTrie> lazy_trie = std::make_shared<LazyTrie>();

  [[nodiscard]] const TextPipeline& pipeline() const { return files.pipeline; }
  /// The one for what the model writes.
  [[nodiscard]] const TextPipeline& target() const {
    return files.target ? *files.target : files.pipeline;
  }
  /// Of that one. The first call builds it.
  [[nodiscard]] const grammar::TokenTrie& trie() const;
  /// The id of "mask_token", "eos_token" or the like.
  [[nodiscard]] std::optional<int> special(const std::string& role) const;
  /// With the special tokens that a model should see.
  [[nodiscard]] Encoding frame(const Encoding& plain) const;
  /// Places ids in the text that they spell, which is returned in `text`.
  [[nodiscard]] Encoding spell(const std::vector<int>& ids, std::string& text) const;
};

struct Tokenizer::Impl : LoadedTokenizer {};

}  // namespace clearhead
