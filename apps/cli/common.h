// The flags that several commands share.
#pragma once

#include <optional>
#include <string>

#include "clearhead/clearhead.hpp"
#include "cli/flags.h"
#include "cli/terminal/progress.h"
#include "formats/json_writer.h"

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
  LoadOptions options;
  bool json = false;
  std::vector<std::string> zeroed;

  /// An empty `usual` means that the command can do without a model. `unless` is for the help.
  void declare(Flags& flags, const std::string& usual, const std::string& unless = "");

  void declare_zero(Flags& flags);
  /// What --zero asks for.
  [[nodiscard]] Edits edits(const Model& model) const;

  /// Calls `load`, `pull` or the like, with a progress bar for downloads.
  template <typename Result>
  Result open(Result (*opener)(const std::string&, const LoadOptions&)) const {
    require_at_least("--threads", options.threads, 0);
    ProgressBar progress;
    LoadOptions with_progress = options;
    with_progress.on_progress = progress.callback();
    return opener(name.empty() ? fallback : name, with_progress);
  }
  [[nodiscard]] Model load() const { return open(clearhead::load); }
  /// Starts on stdout, with the fields that say where a result came from.
  [[nodiscard]] JsonWriter begin_json(const Origin& origin) const;
};

struct InputFlags {
  std::optional<std::string> text;
  std::optional<std::string> file;
  std::optional<std::string> ids;
  TextOptions reading;

  void declare(Flags& flags, bool with_ids = true);
  [[nodiscard]] bool given() const { return text || file || ids; }
  /// Call it before loading a model, so that a slip costs no download.
  [[nodiscard]] Input read(bool may_be_empty = false) const;
};

/// What an encoder-decoder's decoder reads.
struct TargetFlags {
  std::optional<std::string> text;
  std::optional<std::string> ids;

  void declare(Flags& flags, const std::string& help);
  [[nodiscard]] std::optional<Input> read() const;
};

inline const std::vector<std::string> kKindNames = {"encoder", "decoder", "cross"};

/// Which attention to look at.
struct FocusFlags {
  AttendOptions chosen;
  std::string kind;
  TargetFlags target;

  void declare(Flags& flags, const std::string& default_kind);
  [[nodiscard]] AttendOptions read() const;
  void fill(ViewOptions& options) const;
};

/// An answer or a foil, as text or as an id.
struct TokenFlag {
  std::string flag;
  std::vector<std::string> texts;
  std::vector<int> ids;

  void declare(Flags& flags, const std::string& name, const std::string& help);
  [[nodiscard]] std::vector<Input> read() const;
  /// For a command that takes no more than one.
  [[nodiscard]] std::optional<Input> read_one() const;
};

void write_candidates(JsonWriter& json, const std::vector<Candidate>& candidates);
/// Takes "1,2,3", "1 2 3" and "[1, 2, 3]".
std::vector<int> parse_ids(std::string text);
void declare_text_options(Flags& flags, TextOptions& options);
void warn_if_cut(int dropped);

}  // namespace clearhead::cli
