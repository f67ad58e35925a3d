// Works out which files are the model's, and which an adapter's.
#include "adapters/open_checkpoint.h"

#include <filesystem>

#include "adapters/adapted_checkpoint.h"
#include "base/error.h"
#include "checkpoint/hugging_face.h"
#include "checkpoint/other_formats.h"
#include "gguf/gguf_checkpoint.h"

namespace clearhead {
namespace {

/// transformers takes a folder's own model for the base, but never that of a repository on the Hub.
bool holds_its_base(Repository& files) {
  if (!files.commit().empty() || !files.has("config.json")) return false;
  // A config.json with no weights is there to name a classifier's labels.
  return files.has("model.safetensors") || files.has("model.safetensors.index.json") ||
         files.has("pytorch_model.bin") || files.has("pytorch_model.bin.index.json") ||
         read_model_config(files)["transformers_weights"].present();
}

std::unique_ptr<Checkpoint> open_base(const std::string& name, const Repository& adapter,
                                      const LoadOptions& options) {
  if (is_gguf_name(name)) return gguf_checkpoint(name, options);
  Repository base = open_repository(name, options);
  std::error_code ignored;
  if (!std::filesystem::equivalent(base.folder(), adapter.folder(), ignored) &&
      find_adapter_config(base)) {
    fail(ErrorKind::unsupported,
         "{} holds an adapter too, so {} cannot go on top of it; merge the first with peft's "
         "merge_and_unload(), and save the result",
         base.name(), adapter.name());
  }
  return hugging_face_checkpoint(std::move(base));
}

std::unique_ptr<Checkpoint> open_noted_base(const Repository& adapter, const LoraConfig& config,
                                            const LoadOptions& options) {
  const std::string advice =
      fmt::format("give the base as the model, with `adapter={}`", adapter.name());
  if (config.base_name().empty()) {
    fail(ErrorKind::not_found, "{} is an adapter that has no base_model_name_or_path; {}",
         adapter.name(), advice);
  }
  try {
    return open_base(config.base_at_revision(), adapter, options);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::unsupported) throw;
    fail(error.kind(), "{} is an adapter for {}, which did not open ({}); if it is elsewhere, {}",
         adapter.name(), quote(config.base_name()), error.what(), advice);
  }
}

}  // namespace

std::unique_ptr<Checkpoint> open_checkpoint(const std::string& name, const LoadOptions& options) {
  if (!options.adapter.empty()) {
    Repository adapter(options.adapter, options);
    LoraConfig config(adapter.require("adapter_config.json"));
    std::unique_ptr<Checkpoint> base = open_base(name, adapter, options);
    return apply_adapter(std::move(base), std::move(adapter), std::move(config), options);
  }
  if (is_gguf_name(name)) return gguf_checkpoint(name, options);
  Repository named = open_repository(name, options);
  const std::optional<std::string> path = find_adapter_config(named);
  if (!path) return hugging_face_checkpoint(std::move(named));
  LoraConfig config(*path);
  std::unique_ptr<Checkpoint> base = holds_its_base(named)
                                         ? hugging_face_checkpoint(named)
                                         : open_noted_base(named, config, options);
  return apply_adapter(std::move(base), std::move(named), std::move(config), options);
}

}  // namespace clearhead
