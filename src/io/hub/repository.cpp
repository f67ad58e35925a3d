#include "hub/repository.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/string_util.h"
#include "base/system.h"
#include "formats/model_folder.h"
#include "formats/output.h"
#include "hub/checksum.h"

namespace clearhead {
namespace {

/// Names from users and from index files become paths, and must stay inside their folder.
bool is_safe_path(std::string_view path) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.' || c == '+';
  };
  return std::ranges::all_of(split(path, '/'), [&](std::string_view part) {
    return !part.empty() && !part.starts_with('.') && std::ranges::all_of(part, is_plain);
  });
}

bool offline_by_environment() {
  const std::string value = ascii_lower(environment("HF_HUB_OFFLINE").value_or(""));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

void require_disk_space(const RemoteFile& remote, const File& partial) {
  if (!remote.size) return;
  const auto needed = static_cast<double>(*remote.size - partial.size());
  const double available = partial.free_bytes().value_or(needed);
  if (needed <= available) return;
  fail(ErrorKind::io,
       "not enough disk space: {} needs {}, but {} has {} free; make room, or point HF_HOME at "
       "another disk",
       remote.name, format_bytes(needed), partial.path().substr(0, partial.path().rfind('/')),
       format_bytes(available));
}

}  // namespace

Repository::Repository(const std::string& name, const LoadOptions& options)
    : name_(name), on_progress_(options.on_progress) {
  if (is_folder(name)) {
    folder_ = name;
    Replacement::recover(model_folder_paths(folder_));
    return;
  }
  if (is_file(name)) {
    fail(ErrorKind::invalid_argument, "{} is a file; name the folder that holds config.json", name);
  }
  if (const size_t at = name.find('@'); at != std::string::npos) {
    name_ = name.substr(0, at);
    revision_ = name.substr(at + 1);
  }
  if (!is_safe_path(name_) || std::ranges::count(name_, '/') > 1 || !is_safe_path(revision_)) {
    fail(ErrorKind::not_found,
         "model {} was not found: it is neither a folder nor a Hub name like openai-community/gpt2",
         quote(name));
  }
  cache_.emplace(name_);
  client_.emplace(name_);
  if (options.offline || offline_by_environment()) offline_reason_ = "offline mode is on";
  resolve_commit();
  folder_ = cache_->snapshot(commit_);
}

void Repository::resolve_commit() {
  if (is_hex(revision_, 40) && is_folder(cache_->snapshot(revision_))) {
    commit_ = revision_;
    return;
  }
  const std::optional<std::string> cached = cache_->read_ref(revision_);
  if (offline_reason_.empty()) {
    try {
      commit_ = client_->describe(revision_, "config.json", cached.has_value()).commit;
    } catch (const Error& error) {
      if (!cached) throw;
      offline_reason_ = fmt::format("the Hub did not answer ({})", error.what());
    }
  }
  if (commit_.empty()) commit_ = cached.value_or("");
  if (!commit_.empty()) return;
  if (!offline_reason_.empty()) {
    fail(ErrorKind::not_found, "model {} is not a folder and not in the cache, and {}", name_,
         offline_reason_);
  }
  fail(ErrorKind::not_found, "model {} was not found, as a folder or on the Hub at revision {}",
       name_, revision_);
}

std::optional<RemoteFile> Repository::ask(const std::string& file) {
  if (!client_ || !offline_reason_.empty() || cache_->known_absent(commit_, file)) return {};
  RemoteFile remote = client_->describe(commit_, file);
  if (remote.exists) return remote;
  // A 404 that names no commit may be a proxy's transient fault, so it is not cached.
  if (!remote.commit.empty()) cache_->mark_absent(commit_, file);
  return {};
}

void Repository::fetch(const RemoteFile& remote) {
  const std::string blob = cache_->blob(remote.etag);
  make_parent_folders(blob);
  make_parent_folders(cache_->lock(remote.etag));
  File lock = File::append_to(cache_->lock(remote.etag));
  if (!lock.try_lock()) {
    if (on_progress_) on_progress_({"waiting for another process to download " + remote.name});
    lock.lock();
  }

  if (!is_file(blob) && !is_file(fmt::format("{}/{}", folder_, remote.name))) {
    File partial = File::append_to(blob + ".incomplete");
    if (remote.size && partial.size() > *remote.size) partial.truncate();
    // Bytes left by an earlier try may be the bad ones, so those earn one fresh start.
    for (bool resumed = partial.size() > 0;; resumed = false) {
      require_disk_space(remote, partial);
      client_->download(remote, partial, on_progress_);
      if (matches_etag(partial, remote.etag)) break;
      partial.truncate();
      if (resumed) continue;
      unlink(partial.path().c_str());
      fail(ErrorKind::network, "{} of {} arrived damaged: its checksum is wrong; try again",
           remote.name, name_);
    }
    partial.sync();
    rename_file(partial.path(), blob);
  }
  cache_->publish(commit_, remote.name, remote.etag);
}

std::optional<std::string> Repository::find(const std::string& file) {
  if (!is_safe_path(file)) {
    fail(ErrorKind::bad_file, "{} names the file {}, which is not a plain path inside the model",
         name_, quote(file));
  }
  std::string path = fmt::format("{}/{}", folder_, file);
  if (is_file(path)) return path;
  const std::optional<RemoteFile> remote = ask(file);
  if (!remote) return {};
  fetch(*remote);
  return path;
}

std::string Repository::require(const std::string& file) {
  if (std::optional<std::string> path = find(file)) return *path;
  if (cache_ && !offline_reason_.empty() && !cache_->known_absent(commit_, file)) {
    fail(ErrorKind::not_found, "{} of {} is not in the cache, and {}", file, name_,
         offline_reason_);
  }
  fail(ErrorKind::not_found, "{} has no {}", name_, file);
}

bool Repository::has(const std::string& file) {
  return is_file(fmt::format("{}/{}", folder_, file)) || ask(file).has_value();
}

void Repository::remember() {
  if (cache_ && revision_ != commit_) cache_->write_ref(revision_, commit_);
}

void Repository::remember_if_new() {
  if (cache_ && !cache_->read_ref(revision_)) remember();
}

}  // namespace clearhead
