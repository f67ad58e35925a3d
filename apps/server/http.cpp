#include "server/http.h"

#include <algorithm>
#include <future>
#include <list>
#include <thread>

#include "base/error.h"
#include "base/string_util.h"
#include "server/request_reader.h"

namespace clearhead::server {
namespace {

/// How often a thread that waits looks whether it should stop.
constexpr std::chrono::milliseconds kGlance{100};

struct ClientLeft : std::exception {};
thread_local const Socket* current_client = nullptr;

std::string head_text(const Response& response, bool keep_alive) {
  std::string head = fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: {}\r\n"
      "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n",
      response.status, reason_phrase(response.status), response.type, response.body.size(),
      keep_alive ? "keep-alive" : "close");
  for (const auto& [name, value] : response.headers) head += fmt::format("{}: {}\r\n", name, value);
  return head + "\r\n";
}

class Connection {
 public:
  Connection(const Socket& socket, const Service& service, const Limits& limits,
             const std::atomic<bool>& stop)
      : socket_(socket), service_(service), limits_(limits), stop_(stop) {}

  void run() const {
    current_client = &socket_;
    RequestReader reader(socket_, service_, limits_);
    while (reader.has_more() || await_request()) {
      const auto next = reader.next();
      if (const auto* refusal = std::get_if<Refusal>(&next)) {
        if (send(service_.refuse(*refusal), false, true)) socket_.linger();
      }
      const auto* accepted = std::get_if<RequestReader::Accepted>(&next);
      if (accepted == nullptr) break;
      const Response response = respond(accepted->request);
      const bool goes_on = accepted->keep_alive && !stop_;
      if (!send(response, goes_on, accepted->request.method != "HEAD") || !goes_on) break;
    }
    current_client = nullptr;
  }

 private:
  [[nodiscard]] bool await_request() const {
    const Clock::time_point deadline = Clock::now() + limits_.patience;
    while (!stop_ && Clock::now() < deadline) {
      if (socket_.readable_by(Clock::now() + kGlance)) return true;
    }
    return false;
  }

  [[nodiscard]] Response respond(const Request& request) const {
    try {
      return service_.respond(request);
    } catch (const ClientLeft&) {
      return service_.refuse({400, "the client closed the connection before the answer was ready"});
    } catch (const std::bad_alloc&) {
      return service_.refuse({500, "out of memory"});
    } catch (const std::exception& error) {
      return service_.refuse({500, error.what()});
    }
  }

  [[nodiscard]] bool send(const Response& response, bool keep_alive, bool with_body) const {
    const Clock::time_point deadline = Clock::now() + limits_.patience;
    return socket_.write(head_text(response, keep_alive), deadline) &&
           (!with_body || socket_.write(response.body, deadline));
  }

  const Socket& socket_;
  const Service& service_;
  const Limits& limits_;
  const std::atomic<bool>& stop_;
};

/// With any port, as a tunnel may give it another.
bool is_loopback_host(std::string_view host) {
  for (const std::string_view name : {"localhost", "127.0.0.1", "[::1]"}) {
    if (!host.starts_with(name)) continue;
    const std::string_view port = host.substr(name.size());
    return port.empty() || (port.starts_with(':') && parse_integer(port.substr(1)));
  }
  return false;
}

}  // namespace

void serve(const Socket& listener, const Service& service, const Limits& limits,
           const std::atomic<bool>& stop) {
  std::list<std::future<void>> connections;  // Each waits for its thread when it is destroyed.
  while (!stop) {
    const bool knocked = listener.readable_by(Clock::now() + kGlance);
    connections.remove_if([](const std::future<void>& connection) {
      return connection.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    if (!knocked) continue;
    std::optional<Socket> client = listener.accept();
    if (!client) {
      std::this_thread::sleep_for(kGlance);  // Perhaps the process is out of descriptors.
    } else if (connections.size() >= limits.connections) {
      const Response busy = service.refuse({429, "there are too many connections"});
      (void)client->write(head_text(busy, false) + busy.body, Clock::now());
    } else {
      connections.push_back(
          std::async(std::launch::async, [&, accepted = std::move(*client)]() mutable {
            const Socket socket = std::move(accepted);
            Connection(socket, service, limits, stop).run();
          }));
    }
  }
}

void abandon_if_client_left() {
  if (current_client != nullptr && current_client->closed_by_peer()) throw ClientLeft();
}

std::optional<Refusal> refuse_foreign(const Request& request) {
  const std::string host = ascii_lower(request.header("host"));
  if (!is_loopback_host(host))
    return Refusal{403, "the Host must be localhost or 127.0.0.1, not " + quote(host)};
  const std::string origin = ascii_lower(request.header("origin"));
  if (request.headers.contains("origin") && origin != "http://" + host)
    return Refusal{403, "requests from the Origin " + quote(origin) + " are not allowed"};
  return std::nullopt;
}

}  // namespace clearhead::server
