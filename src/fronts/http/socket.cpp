#include "http/socket.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

#include "base/error.h"

namespace clearhead::http {
namespace {

#ifdef MSG_NOSIGNAL
constexpr int kNoSignal = MSG_NOSIGNAL;
#else
constexpr int kNoSignal = 0;
#endif

void switch_on(int descriptor, int level, int option) {
  const int on = 1;
  setsockopt(descriptor, level, option, &on, sizeof on);
}

bool ready_by(int descriptor, short event, Clock::time_point deadline) {
  pollfd wanted{descriptor, event, 0};
  int ready = 0;
  do {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    ready = poll(&wanted, 1, static_cast<int>(std::max<int64_t>(left.count(), 0)));
  } while (ready < 0 && errno == EINTR);
  return ready > 0;
}

}  // namespace

Socket::Socket(int descriptor) : descriptor_(descriptor) {
  fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  fcntl(descriptor, F_SETFL, O_NONBLOCK);
  switch_on(descriptor, IPPROTO_TCP, TCP_NODELAY);
#ifdef SO_NOSIGPIPE
  switch_on(descriptor, SOL_SOCKET, SO_NOSIGPIPE);
#endif
}

Socket::~Socket() {
  if (descriptor_ >= 0) close(descriptor_);
}

Socket Socket::listen(const std::string& address, int port) {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (getaddrinfo(address.c_str(), std::to_string(port).c_str(), &hints, &found) != 0)
    fail(ErrorKind::invalid_argument, "{} is not an IP address", quote(address));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(found, freeaddrinfo);

  Socket listener(socket(found->ai_family, SOCK_STREAM, 0));
  switch_on(listener.descriptor_, SOL_SOCKET, SO_REUSEADDR);
  if (bind(listener.descriptor_, found->ai_addr, found->ai_addrlen) != 0 ||
      ::listen(listener.descriptor_, SOMAXCONN) != 0) {
    fail_errno("listen on", fmt::format("{}:{}", address, port));
  }
  return listener;
}

int Socket::port() const {
  sockaddr_in6 address{};  // The port lies at the same place in an IPv4 address.
  socklen_t size = sizeof address;
  getsockname(descriptor_, reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

std::optional<Socket> Socket::accept() const {
  const int descriptor = ::accept(descriptor_, nullptr, nullptr);
  if (descriptor < 0) return std::nullopt;
  return Socket(descriptor);
}

bool Socket::readable_by(Clock::time_point deadline) const {
  return ready_by(descriptor_, POLLIN, deadline);
}

size_t Socket::read(std::span<char> into) const {
  return std::max<ssize_t>(recv(descriptor_, into.data(), into.size(), 0), 0);
}

bool Socket::write(std::string_view bytes, Clock::time_point deadline) const {
  while (!bytes.empty()) {
    const ssize_t sent = send(descriptor_, bytes.data(), bytes.size(), kNoSignal);
    if (sent >= 0) {
      bytes.remove_prefix(sent);
    } else if (errno != EAGAIN || !ready_by(descriptor_, POLLOUT, deadline)) {
      return false;
    }
  }
  return true;
}

bool Socket::closed_by_peer() const {
  char next = 0;
  const ssize_t got = recv(descriptor_, &next, 1, MSG_PEEK);
  return got == 0 || (got < 0 && errno != EAGAIN);
}

void Socket::linger(Clock::duration moment) const {
  shutdown(descriptor_, SHUT_WR);
  const Clock::time_point deadline = Clock::now() + moment;
  std::array<char, 65536> unwanted{};
  while (readable_by(deadline) && read(unwanted) > 0 && Clock::now() < deadline) {
  }
}

}  // namespace clearhead::http
