// TCP with a deadline on everything that can wait.
#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace clearhead::http {

using Clock = std::chrono::steady_clock;

class Socket {
 public:
  /// Listens on a numeric address; port 0 is any that is free. Throws if it cannot.
  static Socket listen(const std::string& address, int port);

  explicit Socket(int descriptor);
  Socket(Socket&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  Socket& operator=(Socket&&) = delete;
  ~Socket();

  [[nodiscard]] int port() const;
  /// The next connection, if one is waiting.
  [[nodiscard]] std::optional<Socket> accept() const;

  /// Whether there is something to read or accept by then, or the other side has closed.
  [[nodiscard]] bool readable_by(Clock::time_point deadline) const;
  /// What has arrived. 0 means that the other side has closed.
  [[nodiscard]] size_t read(std::span<char> into) const;
  /// False if the other side has closed, or has not taken it all by then.
  [[nodiscard]] bool write(std::string_view bytes, Clock::time_point deadline) const;
  [[nodiscard]] bool closed_by_peer() const;
  /// Ends our side, and reads on for a moment: to close with bytes unread would reset the
  /// connection, and the client might never see our answer.
  void linger(Clock::duration moment) const;

 private:
  int descriptor_;
};

}  // namespace clearhead::http
