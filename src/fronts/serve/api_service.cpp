#include "serve/api_service.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/string_util.h"
#include "serve/fault.h"

namespace clearhead::serve {
namespace {

constexpr const char* kJson = "application/json";
constexpr std::string_view kOneModel = "/v1/models/";

struct Endpoint {
  std::string_view path;
  std::optional<Route> work = {};  ///< Those that have some take POST, and the others GET.

  [[nodiscard]] const char* method() const { return work ? "POST" : "GET"; }
};

constexpr std::array<Endpoint, 11> kEndpoints = {{{"/v1/completions", Route::completions},
                                                  {"/v1/chat/completions", Route::chat},
                                                  {"/v1/responses", Route::responses},
                                                  {"/v1/embeddings", Route::embeddings},
                                                  {"/v1/classify", Route::classify},
                                                  {"/v1/rerank", Route::rerank},
                                                  {"/v2/rerank", Route::rerank_v2},
                                                  {"/rerank", Route::rerank},
                                                  {"/v1/models"},
                                                  {"/health"},
                                                  {"/metrics"}}};

const Endpoint* find_endpoint(std::string_view path) {
  if (path.starts_with(kOneModel)) path = "/v1/models";
  const auto found = std::ranges::find(kEndpoints, path, &Endpoint::path);
  return found == kEndpoints.end() ? nullptr : found;
}

std::string percent_decoded(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    const std::string code = text[i] == '%' ? ascii_lower(text.substr(i + 1, 2)) : "";
    if (code.size() == 2 && code.find_first_not_of(kDigits) == std::string::npos) {
      decoded += static_cast<char>(16 * kDigits.find(code[0]) + kDigits.find(code[1]));
      i += 2;
    } else {
      decoded += text[i];
    }
  }
  return decoded;
}

/// It takes as long wherever they differ, so that timing gives no key away.
bool same_secret(std::string_view given, std::string_view secret) {
  size_t difference = given.size() ^ secret.size();
  for (size_t i = 0; i < given.size(); ++i)
    difference |= static_cast<unsigned char>(given[i] ^ secret[i % secret.size()]);
  return difference == 0;
}

}  // namespace

bool ApiService::is_from_welcome_page(const http::Request& request) const {
  const std::string origin = ascii_lower(request.header("origin"));
  return !origin.empty() && std::ranges::any_of(access_.origins, [&](const std::string& welcome) {
    return welcome == "*" || ascii_lower(welcome) == origin;
  });
}

bool ApiService::has_key(const http::Request& request) const {
  constexpr std::string_view kScheme = "bearer ";
  const std::string given = request.header("authorization");
  return ascii_lower(given).starts_with(kScheme) &&
         same_secret(trim(std::string_view(given).substr(kScheme.size())), access_.key);
}

std::optional<http::Refusal> ApiService::screen(const http::Request& request) const {
  // Without a key, only these two keep out a page that the user's browser has open.
  const std::string host = ascii_lower(request.header("host"));
  const auto is_named = [&](const std::string& name) {
    return http::names_host(host, ascii_lower(name));
  };
  if (access_.key.empty() && (access_.on_loopback || !access_.hosts.empty()) &&
      !http::is_loopback_host(host) && std::ranges::none_of(access_.hosts, is_named)) {
    return http::Refusal{403,
                         "without an API key, the Host must be localhost, 127.0.0.1 or a name "
                         "that --allow-host gives, not " +
                             quote(host)};
  }
  if (request.headers.contains("origin") && !is_from_welcome_page(request))
    return http::Refusal{403, "pages from " + quote(request.header("origin")) +
                                  " are not allowed; add it to the server's CORS origins"};

  const Endpoint* endpoint = find_endpoint(request.path);
  if (endpoint == nullptr) {
    std::vector<std::string> paths;
    paths.reserve(kEndpoints.size());
    for (const Endpoint& known : kEndpoints) paths.emplace_back(known.path);
    return http::Refusal{404, fmt::format("there is no {}; the routes are {}", quote(request.path),
                                          join(paths, ", "))};
  }
  if (request.method == "OPTIONS" && is_from_welcome_page(request)) return std::nullopt;
  if (!access_.key.empty() && request.path != "/health" && !has_key(request))
    return http::Refusal{401,
                         "the API key is missing or wrong; send it as Authorization: Bearer KEY"};
  if ((request.method == "HEAD" ? "GET" : request.method) != endpoint->method())
    return http::Refusal{405, fmt::format("{} takes {}", endpoint->path, endpoint->method())};
  return std::nullopt;
}

http::Response ApiService::route(const http::Request& request) const {
  if (request.method == "OPTIONS") {
    return {.type = "text/plain",
            .headers = {
                {"Access-Control-Allow-Methods", "GET, POST"},
                {"Access-Control-Allow-Headers", request.header("access-control-request-headers")},
                {"Access-Control-Max-Age", "600"}}};
  }
  if (const std::optional<Route> work = find_endpoint(request.path)->work) {
    Reply reply = api_.accept(*work, request.body, request.heartbeat);
    http::Response response{.type = reply.is_stream ? "text/event-stream; charset=utf-8" : kJson,
                            .stream = std::move(reply.write)};
    if (reply.is_stream) response.headers = {{"X-Accel-Buffering", "no"}};  // For nginx.
    return response;
  }
  if (request.path == "/health") return {200, kJson, R"({"status":"ok"})"};
  if (request.path == "/metrics")
    return {200, "text/plain; version=0.0.4; charset=utf-8", api_.metrics()};
  if (request.path.size() <= kOneModel.size()) return {200, kJson, api_.list_models()};
  return {200, kJson, api_.describe_model(percent_decoded(request.path.substr(kOneModel.size())))};
}

http::Response ApiService::respond(const http::Request& request) const {
  try {
    return with_headers(request, route(request));
  } catch (const Fault& fault) {
    return with_headers(request, {fault.status, kJson, fault.json()});
  }
}

http::Response ApiService::refuse(const http::Request& request,
                                  const http::Refusal& refusal) const {
  const char* code = refusal.status == 401   ? "invalid_api_key"
                     : refusal.status == 413 ? "request_too_large"
                                             : "";
  return with_headers(
      request, {refusal.status, kJson, Fault(refusal.status, refusal.reason, "", code).json()});
}

http::Response ApiService::with_headers(const http::Request& request,
                                        http::Response response) const {
  auto& headers = response.headers;
  if (response.status == 401) headers.emplace_back("WWW-Authenticate", "Bearer");
  if (response.status == 405) headers.emplace_back("Allow", find_endpoint(request.path)->method());
  if (response.status == 429) headers.emplace_back("Retry-After", "1");
  if (is_from_welcome_page(request)) {
    headers.emplace_back("Access-Control-Allow-Origin", request.header("origin"));
    headers.emplace_back("Vary", "Origin");
  }
  return response;
}

void ApiService::record(const http::Request& request, int status, double seconds) const {
  // Only known paths are named, so that no client can fill the metrics or write in the log.
  const Endpoint* endpoint = find_endpoint(request.path);
  const std::string_view path = endpoint != nullptr ? endpoint->path : "other";
  api_.count(path, status, seconds);
  const bool routine = status == 200 && (path == "/health" || path == "/metrics");
  if (log_ && !routine) log_(fmt::format("{} {} {:.0f} ms", path, status, 1000 * seconds));
}

}  // namespace clearhead::serve
