// What stands behind the public handles.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "clearhead/clearhead.hpp"
#include "formats/json.h"
#include "model/transformer.h"
#include "text/pipeline.h"

namespace clearhead {

struct Tokenizer::Impl {
  Origin origin;
  TextPipeline pipeline;
  std::optional<int> bos;  ///< Set if the user asked for it.

  /// With the special tokens that a model should see.
  [[nodiscard]] Encoding frame(const Encoding& plain) const;
  /// Places ids in the text that they spell, which is returned in `text`.
  [[nodiscard]] Encoding spell(const std::vector<int>& ids, std::string& text) const;
};

/// An Input, ready for the model.
struct Prompt {
  std::string text;  ///< For ids, the text that they spell.
  Encoding tokens;
  std::vector<int> ids;
  int dropped = 0;
};

/// What to do with a prompt that is longer than `limit`.
struct Fit {
  enum class Keep { all, start, end };
  Keep keep = Keep::all;
  int limit = 0;
};

struct Model::Impl {
  Info info;
  Runtime runtime;
  Transformer transformer;
  Json generation_config;
  std::optional<int> bos;
  std::shared_ptr<const Tokenizer::Impl> tokenizer;  ///< Null if there is none that works.
  std::optional<Error> tokenizer_error;

  [[nodiscard]] const Tokenizer::Impl& require_tokenizer() const;
  [[nodiscard]] Prompt prepare(const Input& input, Fit fit) const;
  /// Cuts at the model's context if `truncate` is set.
  [[nodiscard]] Fit fit(bool truncate, Fit::Keep keep) const {
    return {truncate ? keep : Fit::Keep::all, info.config.context};
  }
  [[nodiscard]] std::string label(int id) const;
  [[nodiscard]] std::vector<std::string> labels(const std::vector<int>& ids) const;
};

}  // namespace clearhead
