#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace clearhead {

struct HttpResponse {
  long status = 0;
  std::map<std::string, std::string> headers;  ///< Names in lower case.
  std::string redirect;                        ///< An absolute URL, if this is a redirect.
  std::string failure;       ///< Why the exchange broke off, if it did. There may be a status too.
  bool unreachable = false;  ///< It never began, so trying again at once is pointless.

  /// Empty if the header is absent.
  [[nodiscard]] std::string header(const std::string& name) const;
};

struct HttpRequest {
  std::string url;
  std::string token;        ///< Sent as a bearer token.
  uint64_t first_byte = 0;  ///< Above 0, asks for a range.
  int patience_seconds = 30;
  /// Receives the body of a 2xx reply. Without it the request is a HEAD.
  std::function<void(const HttpResponse&, std::string_view)> on_data;
};

/// One connection, kept open between requests. It follows no redirect by itself, since the caller
/// must decide who may see the token.
class HttpClient {
 public:
  HttpResponse send(const HttpRequest& request);

 private:
  std::shared_ptr<void> handle_;
};

/// Whether two URLs have the same scheme, host and port.
bool same_origin(std::string_view a, std::string_view b);
std::string percent_encode(std::string_view text, bool keep_slashes);

}  // namespace clearhead
