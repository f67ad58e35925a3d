#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "clearhead/options.hpp"
#include "hub/cache.h"
#include "hub/client.h"

namespace clearhead {

/// A model's files: a local folder, or one commit on the Hub seen through the cache.
///
/// A file that is neither cached nor known to be absent is asked for. If the Hub cannot be asked,
/// the file is "in doubt": it is not found, and `remember` warns of it.
class Repository {
 public:
  enum class From { model, root };  ///< Where a file's path starts. They differ after `enter`.

  /// `name` is FOLDER, NAME or NAME@REVISION. A folder that exists wins. `landmark` is a file that
  /// it may have, though it has no config.json.
  Repository(const std::string& name, const LoadOptions& options, std::string landmark = "");

  /// As it was given, without the revision.
  [[nodiscard]] const std::string& name() const { return name_; }
  /// Empty for a local folder.
  [[nodiscard]] const std::string& commit() const { return commit_; }
  [[nodiscard]] const std::string& folder() const { return folder_; }
  [[nodiscard]] const std::string& subfolder() const { return subfolder_; }
  /// Says that the model's own files lie in that subfolder.
  void enter(std::string subfolder) { subfolder_ = std::move(subfolder); }

  /// The file's local path, after downloading it if need be; nothing if there is no such file.
  std::optional<std::string> find(const std::string& file, From from = From::model);
  /// The same, but the file must exist.
  std::string require(const std::string& file, From from = From::model);
  /// Asks without downloading.
  bool has(const std::string& file, From from = From::model);
  /// The names of its files, as far as they can be learned.
  std::vector<std::string> file_names();
  /// The same repository at the pull request that adds safetensors to this commit, if there is one.
  std::optional<Repository> ask_for_conversion();
  /// The same, if an earlier run found it.
  [[nodiscard]] std::optional<Repository> known_conversion() const;

  /// Runs `work`, and returns the doubt that it met, if any, of which `remember` then says nothing.
  /// Its kind is `network` if the Hub failed, and `not_found` in offline mode.
  std::optional<Error> doubt_in(FunctionRef<void()> work);
  [[nodiscard]] bool is_offline() const { return offline_; }

  /// Points the revision at this commit for offline use. Call it once the files are in, so that an
  /// interrupted update leaves the older commit usable.
  void remember();
  /// The same after fetching only a part, which must not displace a commit that is whole.
  void remember_if_new();

 private:
  void open(const std::string& hub_name);
  void resolve_cached(const std::string& hub_name);
  void resolve_on_hub();
  /// Empty if the Hub has no such repository.
  std::string ask_for_commit();
  /// Asks the Hub, unless the answer is known or it cannot be asked.
  std::optional<RemoteFile> ask(const std::string& path);
  [[nodiscard]] std::string path_of(const std::string& file, From from) const;
  [[nodiscard]] std::string describe_doubts() const;
  void finish_reading();

  std::string name_;
  std::string landmark_;
  std::string revision_ = "main";
  std::string commit_;
  std::string folder_;
  std::string subfolder_;
  std::optional<RepositoryCache> cache_;
  std::optional<HubClient> client_;
  bool offline_ = false;
  bool answered_ = false;   // Whether the Hub has answered in this run.
  std::string cannot_ask_;  // Why not; empty while the Hub may be asked.
  std::set<std::string> absent_;
  std::set<std::string> doubts_;
  ProgressCallback on_progress_;
  std::function<void(const std::string&)> on_warning_;
};

}  // namespace clearhead
