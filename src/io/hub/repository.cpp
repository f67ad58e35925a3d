#include "hub/repository.h"

#include <cstdio>
#include <utility>

#include "base/error.h"
#include "base/string_util.h"
#include "formats/model_folder.h"
#include "formats/output.h"
#include "hub/checksum.h"
#include "hub/conversion.h"
#include "hub/download.h"
#include "hub/environment.h"
#include "hub/names.h"

namespace clearhead {

Repository::Repository(const std::string& name, const LoadOptions& options, std::string landmark)
    : name_(name),
      landmark_(std::move(landmark)),
      on_progress_(options.on_progress),
      on_warning_(options.on_warning) {
  if (is_folder(name)) {
    folder_ = name;
    Replacement::recover(model_folder_paths(folder_));
    return;
  }
  if (is_file(name)) {
    fail(ErrorKind::invalid_argument,
         "{} is a file; name the folder that holds config.json, or a file whose name ends in .gguf",
         name);
  }
  if (const size_t at = name.find('@'); at != std::string::npos) {
    name_ = name.substr(0, at);
    revision_ = name.substr(at + 1);
  }
  if (!is_hub_name(name_) || !is_safe_path(revision_)) {
    fail(ErrorKind::not_found,
         "model {} was not found: it is neither a folder nor a Hub name like openai-community/gpt2",
         quote(name));
  }
  offline_ = options.offline || hub_is_offline();
  if (offline_) cannot_ask_ = "offline mode is on";
  if (const std::optional<std::string> cached = cached_name(name_, revision_)) {
    resolve_cached(*cached);
  } else if (offline_) {
    fail(ErrorKind::not_found, "model {} is not a folder and not in the cache, and {}", name_,
         cannot_ask_);
  } else {
    resolve_on_hub();
  }
  folder_ = cache_->snapshot(commit_);
}

void Repository::open(const std::string& hub_name) {
  cache_.emplace(hub_name);
  client_.emplace(hub_name);
}

void Repository::resolve_cached(const std::string& hub_name) {
  open(hub_name);
  commit_ = cache_->read_ref(revision_).value_or(revision_);
  if (offline_ || commit_ == revision_) return;
  try {
    const std::string latest = client_->describe(revision_, "config.json", true).commit;
    answered_ = !latest.empty();
    if (answered_) commit_ = latest;
  } catch (const Error&) {
    return;  // The cached commit serves. A file that it lacks is asked for with more patience.
  }
}

std::string Repository::ask_for_commit() {
  // A mirror's 404 names no commit, and not every repository has a config.json.
  for (const char* file :
       {"config.json", "modules.json", "adapter_config.json", landmark_.c_str()}) {
    if (!is_safe_path(file)) continue;
    std::string commit = client_->describe(revision_, file).commit;
    if (!commit.empty()) return commit;
  }
  return "";
}

void Repository::resolve_on_hub() {
  std::optional<Error> refusal;
  for (const std::string& candidate : candidate_names(name_)) {
    open(candidate);
    try {
      commit_ = ask_for_commit();
    } catch (const UnknownRepository& error) {
      if (!refusal) refusal = error;
    }
    if (commit_.empty()) continue;
    answered_ = true;
    // A short name's files are kept under the full name that the Hub redirects it to.
    const std::string moved = client_->moved_to();
    if (candidate.find('/') == std::string::npos && is_hub_name(moved)) open(moved);
    return;
  }
  if (refusal) throw Error(*refusal);
  fail(ErrorKind::not_found, "model {} was not found, as a folder or on the Hub at revision {}",
       name_, revision_);
}

std::optional<RemoteFile> Repository::ask(const std::string& path) {
  if (!client_ || absent_.contains(path) || cache_->known_absent(commit_, path)) return {};
  std::optional<RemoteFile> remote;
  try {
    if (cannot_ask_.empty()) remote = client_->describe(commit_, path);
  } catch (const Error& error) {
    if (answered_) throw;
    // Without its advice, which the message that quotes it replaces.
    const std::string_view message = error.what();
    cannot_ask_ = fmt::format("asking failed ({})", message.substr(0, message.rfind("; ")));
  }
  if (!remote) {
    if (!cache_->seemed_absent(commit_, path)) doubts_.insert(path);
    return {};
  }
  answered_ = true;
  cache_->set_seemed_absent(commit_, path, !remote->exists && remote->commit.empty());
  if (remote->exists) return remote;
  if (!remote->commit.empty()) cache_->mark_absent(commit_, path);
  absent_.insert(path);
  return {};
}

std::string Repository::path_of(const std::string& file, From from) const {
  std::string path = from == From::root || subfolder_.empty() ? file : subfolder_ + "/" + file;
  if (is_safe_path(path)) return path;
  fail(ErrorKind::bad_file, "{} names the file {}, which is not a plain path inside the model",
       name_, quote(path));
}

std::optional<std::string> Repository::find(const std::string& file, From from) {
  const std::string path = path_of(file, from);
  std::string local = fmt::format("{}/{}", folder_, path);
  if (is_file(local)) return local;
  const std::optional<RemoteFile> remote = ask(path);
  if (!remote) return {};
  download_to_cache(*client_, *cache_, commit_, *remote, on_progress_);
  return local;
}

std::string Repository::require(const std::string& file, From from) {
  if (std::optional<std::string> local = find(file, from)) return *local;
  const std::string path = path_of(file, from);
  if (doubts_.contains(path))
    fail(ErrorKind::not_found, "{} of {} is not in the cache, and {}", path, name_, cannot_ask_);
  fail(ErrorKind::not_found, "{} has no {}", name_, path);
}

bool Repository::has(const std::string& file, From from) {
  const std::string path = path_of(file, from);
  return is_file(fmt::format("{}/{}", folder_, path)) || ask(path).has_value();
}

std::vector<std::string> Repository::file_names() {
  std::vector<std::string> names;
  for (const std::filesystem::path& entry : folder_entries(folder_)) {
    names.push_back(entry.filename());
    for (const std::filesystem::path& inner : folder_entries(entry)) {
      if (inner.extension() == ".gguf") names.push_back(entry.filename() / inner.filename());
    }
  }
  if (!client_ || !cannot_ask_.empty()) return names;
  try {
    for (const Json& file : client_->ask_api("/revision/" + commit_)["siblings"].items())
      names.push_back(file["rfilename"].as_string());
  } catch (const Error&) {
    return names;  // Mirrors often serve only files.
  }
  return names;
}

std::optional<Repository> Repository::ask_for_conversion() {
  if (!client_ || !cannot_ask_.empty()) return {};
  try {
    const std::optional<std::string> commit = find_conversion(*client_, commit_);
    if (!commit) return {};
    cache_->write_conversion(commit_, *commit);
  } catch (const UnknownRepository&) {
    return {};  // Mirrors often serve only files.
  }
  return known_conversion();
}

std::optional<Repository> Repository::known_conversion() const {
  const std::optional<std::string> commit =
      cache_ ? cache_->read_conversion(commit_) : std::nullopt;
  if (!commit) return {};
  Repository other = *this;
  other.commit_ = *commit;
  other.folder_ = cache_->snapshot(*commit);
  other.absent_.clear();
  other.doubts_.clear();
  return other;
}

std::string Repository::describe_doubts() const {
  return fmt::format("the cache does not say whether {} has {}, and {}", name_,
                     join({doubts_.begin(), doubts_.end()}, " or "), cannot_ask_);
}

std::optional<Error> Repository::doubt_in(FunctionRef<void()> work) {
  std::set<std::string> earlier = std::exchange(doubts_, {});
  try {
    work();
  } catch (...) {
    doubts_ = std::move(earlier);
    throw;
  }
  std::optional<Error> doubt;
  if (!doubts_.empty())
    doubt.emplace(offline_ ? ErrorKind::not_found : ErrorKind::network, describe_doubts());
  doubts_ = std::move(earlier);
  return doubt;
}

void Repository::finish_reading() {
  if (client_->repository() != name_) cache_->add_alias(name_);
  if (doubts_.empty()) return;
  const std::string message =
      describe_doubts() + "; if it does, results may differ, so pull it when the Hub is in reach";
  doubts_.clear();
  on_warning_ ? on_warning_(message) : fmt::print(stderr, "clearhead: {}\n", message);
}

void Repository::remember() {
  if (!cache_) return;
  if (revision_ != commit_) {
    // What was being downloaded for the commit that is displaced will never be finished.
    if (cache_->read_ref(revision_) != commit_) cache_->remove_abandoned();
    cache_->write_ref(revision_, commit_);
  }
  finish_reading();
}

void Repository::remember_if_new() {
  if (!cache_) return;
  if (revision_ != commit_ && !cache_->read_ref(revision_)) cache_->write_ref(revision_, commit_);
  finish_reading();
}

}  // namespace clearhead
