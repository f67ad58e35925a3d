#pragma once

#include <functional>
#include <string>
#include <vector>

#include "serve/api.h"
#include "server/http.h"

namespace clearhead::server {

/// Who may use the API.
struct Access {
  std::string key;                   ///< Empty if none is needed.
  std::vector<std::string> origins;  ///< Of the web pages that may; "*" is any.
  bool on_loopback = true;
};

/// The API's routes, and its guards.
class ApiService final : public Service {
 public:
  using Log = std::function<void(std::string_view line)>;

  ApiService(const serve::Api& api, Access access, Log log)
      : api_(api), access_(std::move(access)), log_(std::move(log)) {}

  [[nodiscard]] std::optional<Refusal> screen(const Request& request) const override;
  [[nodiscard]] Response respond(const Request& request) const override;
  [[nodiscard]] Response refuse(const Request& request, const Refusal& refusal) const override;
  void record(const Request& request, int status, double seconds) const override;

 private:
  [[nodiscard]] bool is_from_welcome_page(const Request& request) const;
  [[nodiscard]] bool has_key(const Request& request) const;
  [[nodiscard]] Response route(const Request& request) const;
  [[nodiscard]] Response with_headers(const Request& request, Response response) const;

  const serve::Api& api_;
  Access access_;
  Log log_;
};

}  // namespace clearhead::server
