// Options that say where a model or a text comes from.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace clearhead {

struct Progress {
  std::string task;  ///< Such as the name of the file that is downloading.
  std::uint64_t done = 0;
  std::uint64_t total = 0;  ///< 0 if unknown.
};
/// Called on the caller's thread. It may throw to abandon the work.
using ProgressCallback = std::function<void(const Progress&)>;

struct LoadOptions {
  /// f32, bf16, int8 or int4. "auto" is f32 too, but leaves a GGUF file's weights as they are
  /// stored.
  std::string dtype = "f32";
  std::string device = "cpu";
  int threads = 0;                    ///< 0 is one for each physical core that the process may use.
  bool offline = false;               ///< Use only the cache, as HF_HUB_OFFLINE=1 does.
  bool bos = false;                   ///< Put the model's first token before every text.
  ProgressCallback on_progress = {};  ///< Downloads, in bytes.
  /// Called often on the caller's thread, while loading and in all later work. Throw to abandon it.
  std::function<void()> heartbeat = {};
  /// Told, in all later work, of a result that may not be what was meant.
  std::function<void(const std::string& message)> on_warning = {};
  std::string adapter = {};  ///< A PEFT LoRA adapter to apply: a folder, or a name on the Hub.
  /// Where speculative decoding gets its drafts: "lookup" in the text so far, "none", or a small
  /// model with the same vocabulary. It changes the speed, and never the output.
  std::string draft = "lookup";
};

struct TextOptions {
  std::string encoding = {};  ///< An iconv name. Empty tells UTF-8 from UTF-16 by looking.
  bool raw = false;           ///< Keep a byte order mark and carriage returns.
  /// Whether quote marks in a CSV or TSV file enclose cells; if not, they are plain text. Unset,
  /// they do, but a TSV file is refused if its quotes enclose lines that could be rows.
  std::optional<bool> quoting = {};
};

}  // namespace clearhead
