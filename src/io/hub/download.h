#pragma once

#include <string>

#include "hub/cache.h"
#include "hub/client.h"

namespace clearhead {

/// Brings a file into a commit's snapshot, whole and checked. Several processes may do so at once.
void download_to_cache(HubClient& client, const RepositoryCache& cache, const std::string& commit,
                       const RemoteFile& remote, const ProgressCallback& on_progress);

}  // namespace clearhead
