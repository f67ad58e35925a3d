#pragma once

#include <list>

#include "http/http.h"

namespace clearhead::http {

/// Connections for which there is no thread. Each is told so, unless it asks for the service's
/// health. Nothing here waits, so the thread that accepts connections sees to them.
class Overflow {
 public:
  explicit Overflow(const Service& service) : service_(service) {}

  [[nodiscard]] bool empty() const { return clients_.empty(); }
  void add(Socket socket);
  /// Answers those that have spoken, or have had their time.
  void attend();

 private:
  struct Client {
    Socket socket;
    Clock::time_point deadline;
    bool answered = false;
  };

  /// Returns whether the client is done with.
  bool attend(Client& client) const;
  void answer(const Socket& socket, std::string_view start) const;

  const Service& service_;
  std::list<Client> clients_;  // The oldest first.
};

}  // namespace clearhead::http
