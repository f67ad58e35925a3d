#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "clearhead/options.hpp"
#include "formats/file.h"
#include "formats/json.h"
#include "hub/environment.h"
#include "hub/http.h"

namespace clearhead {

/// What the Hub says about a file.
struct RemoteFile {
  std::string name;
  std::string url;
  bool exists = false;
  std::string commit;  ///< May be empty if the file does not exist.
  std::string etag;
  std::optional<uint64_t> size;
};

/// The Hub has no such repository, or will not show it.
class UnknownRepository : public Error {
 public:
  using Error::Error;
};

/// Speaks to one repository on the Hub, or on the mirror in HF_ENDPOINT.
class HubClient {
 public:
  explicit HubClient(std::string repository);

  [[nodiscard]] const std::string& repository() const { return repository_; }
  /// The name that the Hub has redirected it to, if any.
  [[nodiscard]] const std::string& moved_to() const { return moved_to_; }

  /// With `hurry`, gives up after one short try, because the cache can answer instead.
  RemoteFile describe(const std::string& revision, const std::string& file, bool hurry = false);

  /// Completes `partial`, keeping the bytes that it has if the server allows.
  void download(const RemoteFile& remote, File& partial, const ProgressCallback& on_progress);

  /// `path` follows /api/models/NAME.
  Json ask_api(const std::string& path);

 private:
  /// Follows redirects; a HEAD stops at the one that leaves the Hub, which describes the file.
  HttpResponse send(HttpRequest request);
  [[noreturn]] void explain(const HttpResponse& response, const std::string& revision) const;

  std::string repository_;
  std::string endpoint_;
  HubToken token_;
  std::string moved_to_;
  HttpClient http_;
};

}  // namespace clearhead
