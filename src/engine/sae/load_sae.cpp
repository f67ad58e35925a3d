#include <algorithm>
#include <array>
#include <filesystem>

#include "base/error.h"
#include "base/string_util.h"
#include "sae/sae_files.h"

namespace clearhead {
namespace {

struct Format {
  const char* file;
  void (*read)(Repository&, const std::string&, Sae::Impl&);
};
constexpr std::array kFormats = {
    Format{"sae_weights.safetensors", read_sae_lens}, Format{"sae.safetensors", read_sparsify},
    Format{"params.npz", read_gemma_scope}, Format{"params.safetensors", read_gemma_scope_2}};

const Format* find_format(Repository& files) {
  const auto found =
      std::ranges::find_if(kFormats, [&](const Format& format) { return files.has(format.file); });
  return found == kFormats.end() ? nullptr : &*found;
}

[[noreturn]] void fail_to_find(Repository& files, const std::string& place) {
  std::vector<std::string> names = files.file_names();
  for (const auto& entry : files.commit().empty() ? folder_entries(files.folder())
                                                  : std::vector<std::filesystem::path>()) {
    for (const auto& inner : folder_entries(entry))
      names.push_back((entry.filename() / inner.filename()).string());
  }
  std::vector<std::string> folders;
  for (const std::filesystem::path name : names) {
    if (std::ranges::count(kFormats, name.filename().string(), &Format::file) > 0 &&
        name.has_parent_path())
      folders.push_back(name.parent_path().string());
  }
  fail(ErrorKind::not_found,
       "{} has no sae_weights.safetensors, sae.safetensors, params.npz or params.safetensors; {}",
       place,
       folders.empty()
           ? "name the folder of an autoencoder that SAELens, sparsify or Gemma Scope saved"
           : fmt::format("choose a `subfolder`, such as {}",
                         quote(nearest(files.subfolder(), folders))));
}

}  // namespace

Sae load_sae(const std::string& name, const std::string& subfolder, const SaeOptions& options) {
  if (subfolder.starts_with('/') || std::ranges::count(split(subfolder, '/'), "..") > 0)
    fail(ErrorKind::invalid_argument, "the `subfolder` {} must lie inside {}", quote(subfolder),
         name);
  Repository files(name, options.load);
  files.enter(subfolder.ends_with('/') ? subfolder.substr(0, subfolder.size() - 1) : subfolder);
  auto sae = std::make_shared<Sae::Impl>();
  SaeConfig& config = sae->config;
  config.hook = options.hook;
  sae->on_warning = options.load.on_warning;
  const Format* format = find_format(files);
  // A folder with one autoencoder may be given with that one's hook point.
  const bool names_hook = format == nullptr && subfolder.find("hook_") != std::string::npos;
  if (names_hook) {
    files.enter("");
    format = find_format(files);
    if (format == nullptr) files.enter(subfolder);
  }
  const std::string inside = files.subfolder().empty() ? "" : "/" + files.subfolder();
  config.name = files.name() + inside;
  if (format == nullptr) fail_to_find(files, config.name);

  const bool is_local = files.commit().empty();
  format->read(
      files,
      (is_local ? std::filesystem::canonical(files.folder()).string() : files.name()) + inside,
      *sae);
  files.remember();
  if (config.hook.empty() && names_hook) config.hook = config.output_hook = subfolder;
  if (config.hook.empty()) {
    fail(ErrorKind::invalid_argument,
         "neither the files nor the path of {} name a hook point that clearhead has; give one with "
         "`hook`",
         config.name);
  }
  if (names_hook && subfolder != config.hook && subfolder != config.output_hook)
    fail(ErrorKind::invalid_argument, "{} reads {}, not {}; to use it elsewhere, give `hook`",
         config.name, config.hook, quote(subfolder));
  if (!sae->is_transcoder() && sae->decoder.outputs != config.width)
    fail(ErrorKind::bad_file, "{} reads {} numbers but writes {}, as only a transcoder may",
         config.name, config.width, sae->decoder.outputs);
  config.centre = options.centre.value_or(config.centre);
  sae->always_centres = options.centre.value_or(false);
  return Sae(std::move(sae));
}

}  // namespace clearhead
