#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "clearhead/options.hpp"
#include "formats/file.h"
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

/// Speaks to one repository on the Hub, or on the mirror in HF_ENDPOINT.
class HubClient {
 public:
  explicit HubClient(std::string repository);

  /// With `hurry`, gives up after one short try, because the cache can answer instead.
  RemoteFile describe(const std::string& revision, const std::string& file, bool hurry = false);

  /// Completes `partial`, keeping the bytes that it has if the server allows.
  void download(const RemoteFile& remote, File& partial, const ProgressCallback& on_progress);

 private:
  /// Follows redirects; a HEAD stops at the one that leaves the Hub, which describes the file.
  HttpResponse send(HttpRequest request);
  [[noreturn]] void explain(const HttpResponse& response, const std::string& revision) const;

  std::string repository_;
  std::string endpoint_;
  std::string token_;
  HttpClient http_;
};

}  // namespace clearhead
