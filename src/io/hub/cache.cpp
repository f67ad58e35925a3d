#include "hub/cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <set>

#include "base/error.h"
#include "base/string_util.h"
#include "formats/file.h"
#include "formats/json.h"
#include "hub/checksum.h"
#include "hub/environment.h"

namespace clearhead {
namespace {

constexpr std::string_view kFolderPrefix = "models--";
// No file that is asked for starts with a dot, and Python does not look in here.
constexpr const char* kUnconfirmed = ".unconfirmed/";

/// An empty file. Such notes only save a request, so a read-only cache must work without them.
void try_to_note(const std::string& path) {
  try {
    make_parent_folders(path);
    (void)File::append_to(path);
  } catch (const Error&) {
    return;
  }
}

std::optional<std::string> read_commit(const std::string& path) {
  if (!is_file(path)) return std::nullopt;
  std::string commit(trim(read_file(path, 4096)));
  if (!is_hex(commit, 40)) return std::nullopt;
  return commit;
}

/// Offline use depends on it, so a failure counts unless the cache is read-only.
void write_commit(const std::string& path, const std::string& commit) {
  try {
    if (read_commit(path) != commit) {
      make_parent_folders(path);
      write_file(path, commit);
    }
  } catch (const Error&) {
    std::filesystem::path folder = std::filesystem::absolute(path).parent_path();
    while (!is_folder(folder)) folder = folder.parent_path();
    // Another process may have written the same, and cleared our draft away.
    if (access(folder.c_str(), W_OK) == 0 && read_commit(path) != commit) throw;
  }
  remove_drafts(path);
}

bool listing_lacks(const std::string& path, const std::string& file) {
  if (!is_file(path)) return false;
  try {
    const Json listing = Json::load(path);
    return listing["format_version"].int_or(0) == 1 && listing["files"].is_object() &&
           !listing["files"][file].exists();
  } catch (const Error&) {
    return false;  // The Hub is asked instead.
  }
}

}  // namespace

std::vector<std::string> cached_repositories() {
  std::vector<std::string> names;
  for (const std::filesystem::path& entry : folder_entries(hub_cache_root())) {
    const std::string name = entry.filename();
    if (name.starts_with(kFolderPrefix) && is_folder(entry))
      names.push_back(replace_all(name.substr(kFolderPrefix.size()), "--", "/"));
  }
  return names;
}

RepositoryCache::RepositoryCache(const std::string& repository) {
  const std::string root = hub_cache_root();
  const std::string name = std::string(kFolderPrefix) + replace_all(repository, "/", "--");
  folder_ = fmt::format("{}/{}", root, name);
  locks_ = fmt::format("{}/.locks/{}", root, name);
}

std::string RepositoryCache::snapshot(const std::string& commit) const {
  return fmt::format("{}/snapshots/{}", folder_, commit);
}

std::string RepositoryCache::blob(const std::string& etag) const {
  return fmt::format("{}/blobs/{}", folder_, etag);
}

std::string RepositoryCache::partial(const std::string& etag) const {
  return blob(etag) + ".incomplete";
}

std::string RepositoryCache::lock(const std::string& etag) const {
  return fmt::format("{}/{}.lock", locks_, etag);
}

uint64_t RepositoryCache::bytes() const {
  std::set<std::pair<uint64_t, uint64_t>> seen;
  uint64_t total = 0;
  for (const char* part : {"/blobs", "/snapshots"}) {
    std::error_code error;
    for (std::filesystem::recursive_directory_iterator at(folder_ + part, error), end; at != end;
         at.increment(error)) {
      struct stat status {};
      if (stat(at->path().c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
          seen.emplace(status.st_dev, status.st_ino).second) {
        total += static_cast<uint64_t>(status.st_size);
      }
    }
  }
  return total;
}

std::optional<std::string> RepositoryCache::read_ref(const std::string& revision) const {
  return read_commit(fmt::format("{}/refs/{}", folder_, revision));
}

void RepositoryCache::write_ref(const std::string& revision, const std::string& commit) const {
  write_commit(fmt::format("{}/refs/{}", folder_, revision), commit);
}

bool RepositoryCache::has_revision(const std::string& revision) const {
  return is_folder(snapshot(read_ref(revision).value_or(revision)));
}

std::optional<std::string> RepositoryCache::read_conversion(const std::string& commit) const {
  return read_commit(fmt::format("{}/conversions/{}", folder_, commit));
}

void RepositoryCache::write_conversion(const std::string& commit,
                                       const std::string& converted) const {
  write_commit(fmt::format("{}/conversions/{}", folder_, commit), converted);
}

bool RepositoryCache::has_alias(const std::string& name) const {
  return is_file(fmt::format("{}/aliases/{}", folder_, name));
}

void RepositoryCache::add_alias(const std::string& name) const {
  if (!has_alias(name)) try_to_note(fmt::format("{}/aliases/{}", folder_, name));
}

std::string RepositoryCache::absence_note(const std::string& commit,
                                          const std::string& file) const {
  return fmt::format("{}/.no_exist/{}/{}", folder_, commit, file);
}

bool RepositoryCache::known_absent(const std::string& commit, const std::string& file) const {
  return is_file(absence_note(commit, file)) ||
         listing_lacks(fmt::format("{}/trees/{}.json", folder_, commit), file);
}

void RepositoryCache::mark_absent(const std::string& commit, const std::string& file) const {
  try_to_note(absence_note(commit, file));
}

bool RepositoryCache::seemed_absent(const std::string& commit, const std::string& file) const {
  return is_file(absence_note(commit, kUnconfirmed + file));
}

void RepositoryCache::set_seemed_absent(const std::string& commit, const std::string& file,
                                        bool absent) const {
  const std::string path = absence_note(commit, kUnconfirmed + file);
  absent ? try_to_note(path) : (void)unlink(path.c_str());
}

void RepositoryCache::publish(const std::string& commit, const std::string& file,
                              const std::string& etag) const {
  const std::string path = fmt::format("{}/{}", snapshot(commit), file);
  if (is_file(path)) return;
  std::string target = "../../blobs/" + etag;
  for (auto depth = std::ranges::count(file, '/'); depth > 0; --depth) target.insert(0, "../");
  make_parent_folders(path);
  if (!hub_avoids_symlinks()) {
    if (symlink(target.c_str(), path.c_str()) == 0 || is_file(path)) return;
    unlink(path.c_str());  // A link whose blob is gone may be in the way.
    if (symlink(target.c_str(), path.c_str()) == 0 || errno == EEXIST) return;
    if (errno == ENOSPC || errno == EDQUOT || errno == EIO) fail_errno("write", path);
  }
  // Some file systems have no symbolic links; there the snapshot holds the file itself. Another
  // snapshot that links to the blob will then download it again.
  rename_file(blob(etag), path);
}

void RepositoryCache::remove_abandoned() const {
  for (const std::filesystem::path& entry : folder_entries(folder_ + "/blobs")) {
    const std::string held = lock(entry.stem());
    if (entry.extension() != ".incomplete" || access(held.c_str(), R_OK | W_OK) != 0) continue;
    File file = File::append_to(held);
    if (file.try_lock() && file.is_locked()) unlink(entry.c_str());
  }
}

}  // namespace clearhead
