#pragma once

#include <optional>
#include <string>

#include "clearhead/options.hpp"
#include "hub/cache.h"
#include "hub/client.h"

namespace clearhead {

/// A model's files: a local folder, or one commit on the Hub seen through the cache.
class Repository {
 public:
  /// `name` is FOLDER, NAME or NAME@REVISION. A folder that exists wins.
  Repository(const std::string& name, const LoadOptions& options);

  [[nodiscard]] const std::string& name() const { return name_; }
  /// Empty for a local folder.
  [[nodiscard]] const std::string& commit() const { return commit_; }
  [[nodiscard]] const std::string& folder() const { return folder_; }

  /// The file's local path, after downloading it if need be; nothing if there is no such file.
  std::optional<std::string> find(const std::string& file);
  /// The same, but the file must exist.
  std::string require(const std::string& file);
  /// Asks without downloading.
  bool has(const std::string& file);

  /// Points the revision at this commit for offline use. Call it once the files are in, so that an
  /// interrupted update leaves the older commit usable.
  void remember();
  /// The same after fetching only a part, which must not displace a commit that is whole.
  void remember_if_new();

 private:
  void resolve_commit();
  void fetch(const RemoteFile& remote);
  /// Asks the Hub, unless the answer is known or it cannot be asked.
  std::optional<RemoteFile> ask(const std::string& file);

  std::string name_;
  std::string revision_ = "main";
  std::string commit_;
  std::string folder_;
  std::optional<RepositoryCache> cache_;
  std::optional<HubClient> client_;
  std::string offline_reason_;  // Empty while the Hub may be asked.
  ProgressCallback on_progress_;
};

}  // namespace clearhead
