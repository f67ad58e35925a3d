#pragma once

#include <optional>
#include <string>
#include <vector>

#include "clearhead/tokenizer.hpp"
#include "text/tokenizer_files.h"

namespace clearhead {

struct LoadedTokenizer {
  Origin origin;
  TokenizerFiles files;
  std::optional<int> bos;  ///< Set if the user asked for it.

  [[nodiscard]] const TextPipeline& pipeline() const { return files.pipeline; }
  /// The one for what the model writes.
  [[nodiscard]] const TextPipeline& target() const {
    return files.target ? *files.target : files.pipeline;
  }
  /// The id of "mask_token", "eos_token" or the like.
  [[nodiscard]] std::optional<int> special(const std::string& role) const;
  /// With the special tokens that a model should see.
  [[nodiscard]] Encoding frame(const Encoding& plain) const;
  /// Places ids in the text that they spell, which is returned in `text`.
  [[nodiscard]] Encoding spell(const std::vector<int>& ids, std::string& text) const;
};

struct Tokenizer::Impl : LoadedTokenizer {};

}  // namespace clearhead
