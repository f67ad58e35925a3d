#include "hub/client.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/error.h"
#include "base/string_util.h"
#include "base/system.h"
#include "hub/checksum.h"

namespace clearhead {
namespace {

constexpr int kMaxRedirects = 10;
constexpr int kMaxTries = 4;
constexpr int kHurrySeconds = 3;
constexpr double kMaxWaitSeconds = 60;
constexpr size_t kMaxApiBytes = 50'000'000;

int patience(const char* variable, int fallback) {
  const auto seconds = parse_integer(environment(variable).value_or(""));
  return static_cast<int>(std::clamp<long long>(seconds.value_or(fallback), 1, 3600));
}

/// Sleeps and returns true if the fault may be transient and a retry is due.
bool wait_to_retry(const HttpResponse& response, int tries) {
  const long status = response.status;
  const bool busy =
      status == 408 || status == 429 || status == 500 || (status >= 502 && status <= 504);
  const bool broke_off = !response.failure.empty() && !response.unreachable;
  if ((!busy && !broke_off) || tries >= kMaxTries) return false;

  double seconds = 0.25 * (1U << static_cast<unsigned>(tries));
  const std::string limit = response.header("ratelimit");
  for (const std::string_view field : split(limit, ';')) {
    if (trim(field).starts_with("t=")) seconds = parse_number(trim(field).substr(2)).value_or(1);
  }
  seconds = parse_number(response.header("retry-after")).value_or(seconds);
  if (seconds > kMaxWaitSeconds) return false;
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
  return true;
}

void read_metadata(const HttpResponse& response, RemoteFile& remote) {
  std::string etag = response.header("x-linked-etag");
  if (etag.empty()) etag = response.header("etag");
  remote.etag = replace_all(etag.substr(etag.starts_with("W/") ? 2 : 0), "\"", "");
  // Both become file names, so nothing but hex digits may pass.
  if (remote.commit.empty() || !(is_hex(remote.etag, 40) || is_hex(remote.etag, 64))) {
    fail(ErrorKind::network,
         "the reply from {} lacks the Hub's commit or checksum; check HF_ENDPOINT and any proxy",
         remote.url);
  }
  std::string size = response.header("x-linked-size");
  if (size.empty() && response.redirect.empty()) size = response.header("content-length");
  if (const auto bytes = parse_integer(size); bytes && *bytes >= 0) remote.size = *bytes;
}

}  // namespace

HubClient::HubClient(std::string repository)
    : repository_(std::move(repository)),
      endpoint_(environment("HF_ENDPOINT").value_or("https://huggingface.co")),
      token_(hub_token()) {
  while (endpoint_.ends_with('/')) endpoint_.pop_back();
}

HttpResponse HubClient::send(HttpRequest request) {
  for (int i = 0; i < kMaxRedirects; ++i) {
    request.token = same_origin(request.url, endpoint_) ? token_.value : "";
    HttpResponse response = http_.send(request);
    const bool describes_file = !request.on_data && !same_origin(response.redirect, endpoint_) &&
                                !response.header("x-repo-commit").empty();
    if (response.redirect.empty() || describes_file) return response;
    request.url = response.redirect;
    const size_t end = request.url.find("/resolve/", endpoint_.size() + 1);
    if (request.url.starts_with(endpoint_ + "/") && end != std::string::npos)
      moved_to_ = request.url.substr(endpoint_.size() + 1, end - endpoint_.size() - 1);
  }
  fail(ErrorKind::network, "{} redirects more than {} times", endpoint_, kMaxRedirects);
}

void HubClient::explain(const HttpResponse& response, const std::string& revision) const {
  const std::string code = response.header("x-error-code");
  if (!response.failure.empty()) {
    fail(ErrorKind::network, "cannot download {} from {}: {}; check the network and try again",
         repository_, endpoint_, response.failure);
  }
  if (code == "RevisionNotFound") {
    fail(ErrorKind::not_found, "{} has no revision {}", repository_, quote(revision));
  }
  if (code == "GatedRepo") {
    fail(ErrorKind::network, "{0} is gated: accept its terms at {1}/{0} and set HF_TOKEN",
         repository_, endpoint_);
  }
  // A repository that does not exist gets a 401 too, so only the message tells the two apart.
  const std::string reason = response.header("x-error-message");
  const bool blames_token = reason.starts_with("Invalid credentials") ||
                            ascii_lower(reason).find("token") != std::string::npos;
  if (response.status == 401 && code.empty() && blames_token && !token_.value.empty()) {
    fail(ErrorKind::network,
         "{} refuses the token in {} as invalid or expired (HTTP 401); replace it, or remove it to "
         "use public models",
         endpoint_, token_.source);
  }
  if (code == "RepoNotFound" || response.status == 401 || response.status == 404) {
    throw UnknownRepository(
        ErrorKind::not_found,
        fmt::format("model {} was not found, as a folder or on {}; check the name, {}", repository_,
                    endpoint_,
                    token_.value.empty()
                        ? "or set HF_TOKEN if it is private"
                        : "and that the token in " + token_.source + " is valid for it"));
  }
  if (response.status == 403) {
    throw UnknownRepository(
        ErrorKind::network,
        fmt::format("{} denies access to {} (HTTP 403); check the name and HF_TOKEN", endpoint_,
                    repository_));
  }
  fail(ErrorKind::network, "cannot download {}: {} answered HTTP {}; try again later", repository_,
       endpoint_, response.status);
}

RemoteFile HubClient::describe(const std::string& revision, const std::string& file, bool hurry) {
  RemoteFile remote{
      .name = file,
      .url = fmt::format("{}/{}/resolve/{}/{}", endpoint_, repository_,
                         percent_encode(revision, false), percent_encode(file, true))};
  const int seconds = hurry ? kHurrySeconds : patience("HF_HUB_ETAG_TIMEOUT", 10);
  HttpResponse response;
  int tries = 0;
  do {
    response = send({.url = remote.url, .patience_seconds = seconds});
  } while (!hurry && wait_to_retry(response, ++tries));

  if (is_hex(response.header("x-repo-commit"), 40))
    remote.commit = response.header("x-repo-commit");
  // Mirrors send a bare 404 for a missing file.
  const std::string code = response.header("x-error-code");
  if (response.status == 404 && (code.empty() || code == "EntryNotFound")) return remote;
  if (!response.failure.empty() || response.status >= 400) explain(response, revision);
  read_metadata(response, remote);
  remote.exists = true;
  return remote;
}

Json HubClient::ask_api(const std::string& path) {
  const std::string url = fmt::format("{}/api/models/{}{}", endpoint_, repository_, path);
  std::string body;
  const auto on_data = [&](const HttpResponse& /*response*/, std::string_view data) {
    body += data;
    if (body.size() > kMaxApiBytes) fail(ErrorKind::network, "the reply from {} is too long", url);
  };
  HttpResponse response;
  int tries = 0;
  do {
    body.clear();
    response = send(
        {.url = url, .patience_seconds = patience("HF_HUB_ETAG_TIMEOUT", 10), .on_data = on_data});
  } while (wait_to_retry(response, ++tries));
  if (!response.failure.empty() || response.status / 100 != 2) explain(response, "main");
  return Json::parse(body, url);
}

void HubClient::download(const RemoteFile& remote, File& partial,
                         const ProgressCallback& on_progress) {
  uint64_t furthest = 0;
  for (int tries = 1;; ++tries) {
    uint64_t have = partial.size();
    if (have == remote.size) return;
    bool first_data = true;
    const auto on_data = [&](const HttpResponse& response, std::string_view data) {
      if (first_data && response.status != 206) {  // The server ignored the range.
        partial.truncate();
        have = 0;
      }
      first_data = false;
      have += data.size();
      if (remote.size && have > *remote.size) {
        fail(ErrorKind::network, "{} sent more of {} than it announced", endpoint_, remote.name);
      }
      partial.write(data);
      if (on_progress) on_progress({remote.name, have, remote.size.value_or(0)});
    };
    HttpResponse response = send({.url = remote.url,
                                  .first_byte = have,
                                  .patience_seconds = patience("HF_HUB_DOWNLOAD_TIMEOUT", 30),
                                  .on_data = on_data});
    if (response.status == 416) return;  // Nothing lies past our end; the checksum will decide.
    if (response.status / 100 == 2 && response.failure.empty()) {
      if (have == remote.size.value_or(have)) return;
      response.failure = "the reply ended early";
    }
    if (have > furthest) tries = 0;  // A flaky link that still makes progress may go on.
    furthest = std::max(furthest, have);
    if (!wait_to_retry(response, tries)) explain(response, remote.commit);
  }
}

}  // namespace clearhead
