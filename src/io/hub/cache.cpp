#include "hub/cache.h"

#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/string_util.h"
#include "base/system.h"
#include "formats/file.h"
#include "hub/checksum.h"

namespace clearhead {
namespace {

std::string expand_home(const std::string& path) {
  if (!path.starts_with("~/")) return path;
  const auto home = environment("HOME");
  if (!home) fail(ErrorKind::not_found, "HOME is not set; set HF_HOME to a folder for downloads");
  return *home + path.substr(1);
}

/// Notes that only save a request: a read-only cache must work without them.
void try_to_write(const std::string& path, const std::string& text) {
  try {
    make_parent_folders(path);
    write_file(path, text);
  } catch (const Error&) {
    return;
  }
}

}  // namespace

std::string hugging_face_home() {
  return expand_home(environment("HF_HOME").value_or(
      environment("XDG_CACHE_HOME").value_or("~/.cache") + "/huggingface"));
}

RepositoryCache::RepositoryCache(const std::string& repository) {
  const auto chosen = environment("HF_HUB_CACHE");
  const std::string root = chosen ? expand_home(*chosen) : hugging_face_home() + "/hub";
  const std::string name = "models--" + replace_all(repository, "/", "--");
  folder_ = fmt::format("{}/{}", root, name);
  locks_ = fmt::format("{}/.locks/{}", root, name);
}

std::string RepositoryCache::snapshot(const std::string& commit) const {
  return fmt::format("{}/snapshots/{}", folder_, commit);
}

std::string RepositoryCache::blob(const std::string& etag) const {
  return fmt::format("{}/blobs/{}", folder_, etag);
}

std::string RepositoryCache::lock(const std::string& etag) const {
  return fmt::format("{}/{}.lock", locks_, etag);
}

std::optional<std::string> RepositoryCache::read_ref(const std::string& revision) const {
  const std::string path = fmt::format("{}/refs/{}", folder_, revision);
  if (!is_file(path)) return std::nullopt;
  std::string commit(trim(read_file(path, 4096)));
  if (!is_hex(commit, 40)) return std::nullopt;
  return commit;
}

void RepositoryCache::write_ref(const std::string& revision, const std::string& commit) const {
  if (read_ref(revision) == commit) return;
  try_to_write(fmt::format("{}/refs/{}", folder_, revision), commit);
}

bool RepositoryCache::known_absent(const std::string& commit, const std::string& file) const {
  return is_file(fmt::format("{}/.no_exist/{}/{}", folder_, commit, file));
}

void RepositoryCache::mark_absent(const std::string& commit, const std::string& file) const {
  try_to_write(fmt::format("{}/.no_exist/{}/{}", folder_, commit, file), "");
}

void RepositoryCache::publish(const std::string& commit, const std::string& file,
                              const std::string& etag) const {
  const std::string path = fmt::format("{}/{}", snapshot(commit), file);
  if (is_file(path)) return;
  std::string target = "../../blobs/" + etag;
  for (auto depth = std::ranges::count(file, '/'); depth > 0; --depth) target.insert(0, "../");
  make_parent_folders(path);
  const std::string link = temporary_name(path);
  // Some file systems have no symbolic links; there the snapshot holds the file itself.
  rename_file(symlink(target.c_str(), link.c_str()) == 0 ? link : blob(etag), path);
}

}  // namespace clearhead
