#include "hub/download.h"

#include <unistd.h>

#include "base/error.h"
#include "hub/checksum.h"

namespace clearhead {
namespace {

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

/// Completes the file at `path`, and renames it to `blob`.
void complete(HubClient& client, const RemoteFile& remote, const std::string& path,
              const std::string& blob, const ProgressCallback& on_progress) {
  File partial = File::append_to(path);
  if (remote.size && partial.size() > *remote.size) partial.truncate();
  // Bytes left by an earlier try may be the bad ones, so those earn one fresh start.
  for (bool resumed = partial.size() > 0;; resumed = false) {
    require_disk_space(remote, partial);
    client.download(remote, partial, on_progress);
    if (matches_etag(partial, remote.etag)) break;
    partial.truncate();
    if (resumed) continue;
    unlink(path.c_str());
    fail(ErrorKind::network, "{} of {} arrived damaged: its checksum is wrong; try again",
         remote.name, client.repository());
  }
  partial.sync();
  // A process that could take no lock loses its draft to one that finished first.
  if (partial.has_name()) rename_file(path, blob);
}

}  // namespace

void download_to_cache(HubClient& client, const RepositoryCache& cache, const std::string& commit,
                       const RemoteFile& remote, const ProgressCallback& on_progress) {
  const std::string blob = cache.blob(remote.etag);
  make_parent_folders(blob);
  make_parent_folders(cache.lock(remote.etag));
  File lock = File::append_to(cache.lock(remote.etag));
  if (!lock.try_lock()) {
    if (on_progress) on_progress({"waiting for another process to download " + remote.name});
    lock.lock();
  }

  if (!is_file(blob) && !is_file(fmt::format("{}/{}", cache.snapshot(commit), remote.name))) {
    // Without a lock, two processes must not write to one file, so neither can resume.
    const std::string path = lock.is_locked() ? cache.partial(remote.etag) : temporary_name(blob);
    try {
      complete(client, remote, path, blob, on_progress);
    } catch (...) {
      if (!lock.is_locked()) unlink(path.c_str());
      throw;
    }
  }
  // Before the link is made, since no later run comes here after that.
  unlink(cache.partial(remote.etag).c_str());
  remove_drafts(blob);
  cache.publish(commit, remote.name, remote.etag);
}

}  // namespace clearhead
