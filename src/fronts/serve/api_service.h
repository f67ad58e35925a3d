#pragma once

#include <functional>
#include <string>
#include <vector>

#include "http/http.h"
#include "serve/api.h"

namespace clearhead::serve {

/// Who may use the API.
struct Access {
  std::string key;                   ///< Empty if none is needed.
  std::vector<std::string> origins;  ///< Of the web pages that may; "*" is any.
  std::vector<std::string> hosts;    ///< Names that clients may use for the server, with no key.
  bool on_loopback = true;
};

/// The API's routes, and its guards.
class ApiService final : public http::Service {
 public:
  using Log = std::function<void(std::string_view line)>;

  ApiService(const Api& api, Access access, Log log)
      : api_(api), access_(std::move(access)), log_(std::move(log)) {}

  [[nodiscard]] std::optional<http::Refusal> screen(const http::Request& request) const override;
  [[nodiscard]] http::Response respond(const http::Request& request) const override;
  [[nodiscard]] http::Response refuse(const http::Request& request,
                                      const http::Refusal& refusal) const override;
  [[nodiscard]] bool is_health_check(const http::Request& request) const override {
    return request.path == "/health";
  }
  void record(const http::Request& request, int status, double seconds) const override;

 private:
  [[nodiscard]] bool is_from_welcome_page(const http::Request& request) const;
  [[nodiscard]] bool has_key(const http::Request& request) const;
  [[nodiscard]] http::Response route(const http::Request& request) const;
  [[nodiscard]] http::Response with_headers(const http::Request& request,
                                            http::Response response) const;

  const Api& api_;
  Access access_;
  Log log_;
};

}  // namespace clearhead::serve
