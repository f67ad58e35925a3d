#pragma once

#include <exception>
#include <string_view>

#include "http/http.h"

namespace clearhead::http {

struct ClientLeft : std::exception {};

/// Sends one response. It throws ClientLeft if the client has gone, or takes it too slowly.
class ResponseWriter {
 public:
  struct Manner {
    bool keep_alive = false;
    bool chunks = false;  ///< Without them, a stream ends when the connection does.
    bool body = true;
  };

  ResponseWriter(const Socket& socket, Clock::duration patience)
      : socket_(socket), patience_(patience) {}

  void write(const Response& response, Manner manner);

 private:
  void send(std::string_view bytes);

  const Socket& socket_;
  Clock::duration patience_;
};

}  // namespace clearhead::http
