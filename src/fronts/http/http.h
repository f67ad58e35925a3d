// A small HTTP/1.1 server that knows nothing of models. Each connection has a thread.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "http/socket.h"

namespace clearhead::http {

struct Request {
  std::string method;
  std::string path;  ///< Without its query.
  /// By lower-case name. Repeats are joined by commas.
  std::map<std::string, std::string> headers;
  std::string body;
  /// For long work inside `respond` or its stream: throws if the client has gone.
  std::function<void()> heartbeat = [] {};

  /// Empty if there is none.
  [[nodiscard]] std::string header(const std::string& name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? "" : found->second;
  }
};

/// Sends the next piece of a body at once. It throws if the client has gone, or is too slow.
using Send = std::function<void(std::string_view)>;

struct Response {
  int status = 200;
  std::string type;
  std::string body;
  std::vector<std::pair<std::string, std::string>> headers = {};
  std::function<void(const Send&)> stream = {};  ///< If set, it writes the body.
};

/// A request that gets no further, and why.
struct Refusal {
  int status;
  std::string reason;
};

struct Limits {
  size_t header_bytes = 16 << 10;
  size_t body_bytes = 1 << 20;
  size_t connections = 64;
  /// To wait for a request, and to receive it: each may take this long. So may all the waits for
  /// a client to take its answer, with a second more for each 100 kB.
  std::chrono::seconds patience{30};
};

/// The status, as nginx logs it, of a request whose client did not stay for the answer.
inline constexpr int kClientLeft = 499;

/// What is served.
class Service {
 public:
  virtual ~Service() = default;
  /// Sees a request's headers before its body is read.
  [[nodiscard]] virtual std::optional<Refusal> screen(const Request& request) const = 0;
  /// Called on many threads at once.
  [[nodiscard]] virtual Response respond(const Request& request) const = 0;
  /// Puts a refusal, the server's own or `screen`'s, in the form that its clients expect.
  /// `request` is as much as was read.
  [[nodiscard]] virtual Response refuse(const Request& request, const Refusal& refusal) const = 0;
  /// Such a request is answered even if there are too many connections. It has no headers, and
  /// `respond` must not wait over it.
  [[nodiscard]] virtual bool is_health_check(const Request& /*request*/) const { return false; }
  /// Hears how each request ended.
  virtual void record(const Request& /*request*/, int /*status*/, double /*seconds*/) const {}
};

/// Serves until `stop` is set. Then it closes the listener, and waits for the running requests.
void serve(Socket listener, const Service& service, const Limits& limits,
           const std::atomic<bool>& stop);

/// Whether a Host header has this name, with any port.
bool names_host(std::string_view host, std::string_view name);
/// Whether a Host header names this machine's loopback, with any port.
bool is_loopback_host(std::string_view host);

/// Refuses what a page from another site could make a browser send to a loopback server: a request
/// with that site's Origin or, through DNS rebinding, with its name as the Host.
std::optional<Refusal> refuse_foreign(const Request& request);

}  // namespace clearhead::http
