// A small HTTP/1.1 server that knows nothing of models. Each connection has a thread.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "server/socket.h"

namespace clearhead::server {

struct Request {
  std::string method;
  std::string path;  ///< Without its query.
  std::map<std::string, std::string>
      headers;  ///< By lower-case name. Repeats are joined by commas.
  std::string body;

  /// Empty if there is none.
  [[nodiscard]] std::string header(const std::string& name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? "" : found->second;
  }
};

struct Response {
  int status = 200;
  std::string type;
  std::string body;
  std::vector<std::pair<std::string, std::string>> headers = {};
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
  /// To wait for a request, to receive it, and to send the answer: each may take this long.
  std::chrono::seconds patience{30};
};

/// What is served.
class Service {
 public:
  virtual ~Service() = default;
  /// Sees a request's headers before its body is read.
  [[nodiscard]] virtual std::optional<Refusal> screen(const Request& request) const = 0;
  /// Called on many threads at once.
  [[nodiscard]] virtual Response respond(const Request& request) const = 0;
  /// Puts a refusal, the server's own or `screen`'s, in the form that its clients expect.
  [[nodiscard]] virtual Response refuse(const Refusal& refusal) const = 0;
};

/// Serves until `stop` is set, and then waits for the requests that are running.
void serve(const Socket& listener, const Service& service, const Limits& limits,
           const std::atomic<bool>& stop);

/// For long work inside `respond`: throws if this thread's client has gone. Elsewhere, does
/// nothing.
void abandon_if_client_left();

/// Refuses what a page from another site could make a browser send to a loopback server: a request
/// with that site's Origin or, through DNS rebinding, with its name as the Host.
std::optional<Refusal> refuse_foreign(const Request& request);

}  // namespace clearhead::server
