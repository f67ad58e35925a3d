// The flags that several commands share.
#pragma once

#include <optional>
#include <string>
#include <type_traits>

#include "api/json_fields.h"
#include "api/load.h"
#include "clearhead/clearhead.hpp"
#include "cli/flags.h"
#include "cli/terminal/progress.h"

namespace clearhead::cli {

/// A command's default model is part of its interface, and never changes.
inline constexpr const char* kGpt2 = "openai-community/gpt2";
inline constexpr const char* kBert = "google-bert/bert-base-uncased";
inline constexpr const char* kRoberta = "FacebookAI/roberta-base";
inline constexpr const char* kEmbedder = "sentence-transformers/all-MiniLM-L6-v2";
inline constexpr const char* kSentiment =
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english";
inline constexpr const char* kReranker = "cross-encoder/ms-marco-MiniLM-L6-v2";
inline constexpr const char* kAssistant = "HuggingFaceTB/SmolLM2-360M-Instruct";

struct ModelFlags {
  std::string name;  ///< Empty unless the user gave one.
  std::string fallback;
  LoadOptions options{.dtype = "auto"};
  bool generates = false;  ///< Set it before `declare` to offer --draft.
  /// Set it before `declare` to let -m be repeated. The names then go here.
  std::vector<std::string>* several = nullptr;
  mutable std::string dtype;  ///< What --dtype came to, once a model is open.
  bool json = false;
  std::vector<std::string> zeroed;
  std::function<void(const std::string&)> warn;  ///< Prints a warning, with its options as flags.

  /// An empty `usual` means that the command can do without a model. `unless` is for the help.
  void declare(Flags& flags, const std::string& usual, const std::string& unless = "");

  void declare_zero(Flags& flags);
  /// What --zero asks for.
  [[nodiscard]] Edits edits(const Model& model) const;

  /// Calls `load`, `pull` or the like, with a progress bar for downloads.
  auto open(const auto& opener) const {
    ProgressBar progress;
    LoadOptions with_progress = options;
    with_progress.on_progress = progress.callback();
    with_progress.on_warning = warn;
    auto opened = opener(name.empty() ? fallback : name, with_progress);
    if constexpr (std::is_same_v<decltype(opened), Model>) dtype = opened.runtime().dtype;
    if constexpr (std::is_same_v<decltype(opened), Info>) dtype = opened.config.dtype;
    return opened;
  }
  [[nodiscard]] Model load() const { return open(clearhead::load); }
  [[nodiscard]] Model load(Purpose purpose) const {
    return open(std::bind_front(load_for, purpose));
  }
  /// Starts on stdout, with the fields that say where a result came from.
  [[nodiscard]] JsonWriter begin_json(const Origin& origin) const;
  /// The same, and then all of a result's fields that `omit` does not name.
  void print_json(const Origin& origin, const auto& result,
                  std::vector<std::string_view> omit = {}) const {
    JsonWriter writer = begin_json(origin);
    ResultWriter(writer, std::move(omit)).fields(result);
    writer.finish();
  }
};

struct InputFlags {
  std::optional<std::string> text;
  std::optional<std::string> file;
  std::optional<std::string> ids;
  std::optional<std::string> pair;
  TextOptions reading;

  void declare(Flags& flags, bool with_ids = true);
  /// The same, with --pair.
  void declare_with_pair(Flags& flags);
  [[nodiscard]] bool given() const { return text || file || ids || pair; }
  /// Call it before loading a model, so that a slip costs no download.
  [[nodiscard]] Input read() const;
};

/// --json-schema.
struct SchemaFlag {
  std::optional<std::string> file;

  void declare(Flags& flags);
  /// Puts the file's text in the options. Call it before loading a model, as it checks the schema.
  void read(GenerateOptions& options) const;
};

void warn_if_cut(int dropped);

}  // namespace clearhead::cli
