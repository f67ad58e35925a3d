// The flags that several commands share.
#pragma once

#include <optional>
#include <string>

#include "clearhead/clearhead.hpp"
#include "cli/flags.h"
#include "cli/json_writer.h"
#include "cli/progress.h"

namespace clearhead::cli {

/// A command's default model is part of its interface, and never changes.
inline constexpr const char* kGpt2 = "openai-community/gpt2";

struct ModelFlags {
  std::string name;
  LoadOptions options;
  bool json = false;

  /// An empty `fallback` means that the command can do without a model.
  void declare(Flags& flags, const std::string& fallback);

  /// Calls `load`, `pull` or the like, with a progress bar for downloads.
  template <typename Result>
  Result open(Result (*opener)(const std::string&, const LoadOptions&)) const {
    ProgressBar progress;
    LoadOptions with_progress = options;
    with_progress.on_progress = progress.callback();
    return opener(name, with_progress);
  }
  [[nodiscard]] Model load() const { return open(clearhead::load); }
  [[nodiscard]] JsonWriter begin_json(const Origin& origin) const {
    return {origin, options.dtype};
  }
};

struct InputFlags {
  std::optional<std::string> text;
  std::optional<std::string> file;
  std::optional<std::string> ids;
  TextOptions reading;

  void declare(Flags& flags, bool with_ids = true);
  /// Call it before loading a model, so that a slip costs no download.
  [[nodiscard]] Input read(bool may_be_empty = false) const;
};

void warn_if_cut(int dropped);

}  // namespace clearhead::cli
