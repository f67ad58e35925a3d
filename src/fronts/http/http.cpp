#include "http/http.h"

#include <algorithm>
#include <future>
#include <list>
#include <memory>
#include <system_error>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/function_ref.h"
#include "base/string_util.h"
#include "http/overflow.h"
#include "http/request_reader.h"
#include "http/response_writer.h"

namespace clearhead::http {
namespace {

/// How often a thread that waits looks whether it should stop.
constexpr std::chrono::milliseconds kPollInterval{100};
constexpr std::chrono::seconds kLinger{1};
constexpr std::chrono::milliseconds kOverflowInterval{2};

class Connection {
 public:
  Connection(const Socket& socket, const Service& service, const Limits& limits,
             const std::atomic<bool>& stop)
      : socket_(socket), service_(service), limits_(limits), stop_(stop) {}

  void run() const {
    RequestReader reader(socket_, service_, limits_);
    while (reader.has_more() || await_request()) {
      auto next = reader.next();
      if (const auto* refused = std::get_if<RequestReader::Refused>(&next)) {
        const auto refusal = [&] { return service_.refuse(refused->request, refused->refusal); };
        if (answer(refused->request, refusal, {})) socket_.linger(kLinger);
      }
      auto* accepted = std::get_if<RequestReader::Accepted>(&next);
      if (accepted == nullptr) break;
      Request& request = accepted->request;
      request.heartbeat = [this] {
        if (socket_.closed_by_peer()) throw ClientLeft();
      };
      const ResponseWriter::Manner manner{accepted->keep_alive, accepted->takes_chunks,
                                          request.method != "HEAD"};
      const auto response = [&] { return respond(request); };
      if (!answer(request, response, manner) || !manner.keep_alive || stop_) break;
    }
  }

 private:
  [[nodiscard]] bool await_request() const {
    const Clock::time_point deadline = Clock::now() + limits_.patience;
    while (!stop_ && Clock::now() < deadline) {
      if (socket_.readable_by(Clock::now() + kPollInterval)) return true;
    }
    return false;
  }

  [[nodiscard]] Response respond(const Request& request) const {
    try {
      return service_.respond(request);
    } catch (const ClientLeft&) {
      throw;
    } catch (const std::bad_alloc&) {
      return service_.refuse(request, {500, "out of memory"});
    } catch (const std::exception& error) {
      return service_.refuse(request, {500, error.what()});
    }
  }

  /// Returns whether all of it was sent.
  bool answer(const Request& request, FunctionRef<Response()> make,
              ResponseWriter::Manner manner) const {
    const Clock::time_point start = Clock::now();
    int status = 500;
    bool sent = false;
    try {
      const Response response = make();
      manner.keep_alive = manner.keep_alive && !stop_;
      ResponseWriter(socket_, limits_.patience).write(response, manner);
      status = response.status;
      sent = true;
    } catch (const ClientLeft&) {
      status = kClientLeft;
    } catch (const std::exception&) {
      // It is too late for another status. A body that breaks off tells the client.
    }
    service_.record(request, status, std::chrono::duration<double>(Clock::now() - start).count());
    return sent;
  }

  const Socket& socket_;
  const Service& service_;
  const Limits& limits_;
  const std::atomic<bool>& stop_;
};

/// False if there are `most` threads already, or if the system can start no more.
bool try_thread(std::list<std::future<void>>& threads, size_t most,
                const std::function<void()>& work) {
  if (threads.size() >= most) return false;
  try {
    // The future keeps what it was given, so the work lets go of its socket itself.
    threads.push_back(
        std::async(std::launch::async, [own = work]() mutable { std::exchange(own, {})(); }));
    return true;
  } catch (const std::system_error&) {
    return false;
  }
}

}  // namespace

void serve(Socket listener, const Service& service, const Limits& limits,
           const std::atomic<bool>& stop) {
  std::list<std::future<void>> connections;  // Each waits for its thread when it is destroyed.
  Overflow overflow(service);
  const auto has_ended = [](const std::future<void>& thread) {
    return thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  };
  while (!stop) {
    const bool knocked =
        listener.readable_by(Clock::now() + (overflow.empty() ? kPollInterval : kOverflowInterval));
    connections.remove_if(has_ended);
    overflow.attend();
    if (!knocked) continue;
    std::optional<Socket> client = listener.accept();
    if (!client) {
      std::this_thread::sleep_for(kPollInterval);  // Perhaps the process is out of descriptors.
      continue;
    }
    const auto socket = std::make_shared<Socket>(std::move(*client));
    const auto answer = [&, socket] { Connection(*socket, service, limits, stop).run(); };
    if (!try_thread(connections, limits.connections, answer)) overflow.add(std::move(*socket));
  }
  const Socket closing = std::move(listener);  // Before the wait, so that a proxy tries elsewhere.
}

// A tunnel may give it another port.
bool names_host(std::string_view host, std::string_view name) {
  if (!host.starts_with(name)) return false;
  const std::string_view port = host.substr(name.size());
  return port.empty() || (port.starts_with(':') && parse_integer(port.substr(1)));
}

bool is_loopback_host(std::string_view host) {
  return names_host(host, "localhost") || names_host(host, "127.0.0.1") ||
         names_host(host, "[::1]");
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

}  // namespace clearhead::http
