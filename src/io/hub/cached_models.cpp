// Lists the models in the cache, and removes one.
#include <unistd.h>

#include <set>

#include "base/error.h"
#include "base/string_util.h"
#include "clearhead/cache.hpp"
#include "formats/file.h"
#include "hub/cache.h"
#include "hub/environment.h"
#include "hub/names.h"

namespace clearhead {
namespace {

namespace fs = std::filesystem;

CachedModel describe_cached(const std::string& name) {
  const RepositoryCache cache(name);
  CachedModel model{.model = name, .bytes = cache.bytes(), .folder = cache.folder()};
  for (const fs::path& snapshot : folder_entries(cache.snapshot(""))) {
    if (is_folder(snapshot)) model.revisions.push_back(snapshot.filename());
  }
  return model;
}

/// A name as `list` shows it comes first.
std::string name_to_remove(const std::string& name) {
  if (!is_hub_name(name)) {
    fail(ErrorKind::invalid_argument,
         "{} is not a model's name; give one such as openai-community/gpt2, with no revision",
         quote(name));
  }
  std::vector<std::string> names = candidate_names(name);
  names.insert(names.begin(), name);
  for (const std::string& each : names) {
    if (is_folder(RepositoryCache(each).folder())) return each;
  }
  fail(ErrorKind::not_found,
       "{} is not in the cache, {}; list the cached models to see their names", name,
       hub_cache_root());
}

void refuse_if_downloading(const std::string& name) {
  for (const fs::path& lock : folder_entries(RepositoryCache(name).locks())) {
    if (access(lock.c_str(), R_OK | W_OK) == 0 && !File::append_to(lock).try_lock())
      fail(ErrorKind::io, "another process is downloading {}; wait for it, or stop it", name);
  }
}

/// The files that a repository links to in the store that Python shares among repositories.
std::set<fs::path> shared_blobs(const fs::path& repository) {
  std::error_code error;
  const fs::path store = fs::canonical(hub_cache_root(), error) / "blobs";
  std::set<fs::path> blobs;
  for (const fs::path& link : folder_entries(repository / "blobs")) {
    const fs::path target = fs::canonical(link, error);
    if (!error && target.parent_path().parent_path() == store) blobs.insert(target);
  }
  return blobs;
}

/// Python holds the same lock while it links to a blob.
void remove_if_unused(const fs::path& blob) {
  if (access(blob.parent_path().c_str(), W_OK) != 0) return;
  File lock = File::append_to(blob.string() + ".lock");
  if (!lock.try_lock()) return;
  for (const fs::path& repository : folder_entries(hub_cache_root())) {
    // One that cannot be read may be using it.
    if (is_folder(repository) && access(repository.c_str(), R_OK | X_OK) != 0) return;
    if (shared_blobs(repository).contains(blob)) return;
  }
  unlink(blob.c_str());
  unlink((blob.string() + ".refs").c_str());
}

/// It follows no link. What an interruption leaves is like a download that is not finished.
void remove_folder(const std::string& folder) {
  std::error_code error;
  fs::remove_all(folder, error);
  if (error) fail(ErrorKind::io, "cannot remove {}: {}", folder, error.message());
}

}  // namespace

std::vector<CachedModel> list_models() {
  std::vector<CachedModel> models;
  for (const std::string& name : cached_repositories()) models.push_back(describe_cached(name));
  return models;
}

CachedModel remove_model(const std::string& name,
                         const std::function<void(const CachedModel&)>& confirm) {
  CachedModel model = describe_cached(name_to_remove(name));
  if (std::error_code ignored; fs::is_symlink(model.folder, ignored)) {
    fail(ErrorKind::unsupported, "{} is a link to a folder outside the cache; remove both yourself",
         model.folder);
  }
  if (confirm) confirm(model);
  refuse_if_downloading(model.model);
  const std::set<fs::path> shared = shared_blobs(model.folder);
  remove_folder(model.folder);
  remove_folder(RepositoryCache(model.model).locks());
  for (const fs::path& blob : shared) remove_if_unused(blob);
  return model;
}

}  // namespace clearhead
