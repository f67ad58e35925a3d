#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "formats/json.h"
#include "text/pipeline.h"

namespace clearhead {

/// A file's local path, downloading it if need be; nothing if the checkpoint lacks it.
using FileFinder = std::function<std::optional<std::string>(const std::string& file)>;

struct TokenizerFiles {
  TextPipeline pipeline;                       ///< For Marian, the source language's.
  std::optional<TextPipeline> target;          ///< Marian only: encodes targets and decodes output.
  Json config;                                 ///< tokenizer_config.json, or an empty object.
  std::map<std::string, std::string> special;  ///< "mask_token" -> "[MASK]", "bos_token", …
  bool truncates_left = false;                 ///< Truncation keeps the end of a text.
  /// The class that gives these ids beside any model's config. Empty if the config's own does.
  std::string portable_class = {};
  std::optional<int> chat_start =
      {};  ///< If set, a chat starts with it, whatever its template does.
};

/// From tokenizer.json if there is one, or else from the older files of the model's family.
/// `model_config` is config.json, and may be empty; `model_name` is for messages.
TokenizerFiles load_tokenizer_files(const FileFinder& find, const Json& model_config,
                                    const std::string& model_name);

}  // namespace clearhead
