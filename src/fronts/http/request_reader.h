#pragma once

#include <string>
#include <variant>

#include "http/http.h"

namespace clearhead::http {

/// Reads one connection's requests. It keeps Boost.Beast, which is slow to compile, in one file.
class RequestReader {
 public:
  struct Closed {};
  struct Refused {
    Request request;
    Refusal refusal;
  };
  struct Accepted {
    Request request;
    bool keep_alive;
    bool takes_chunks;
  };

  RequestReader(const Socket& socket, const Service& service, const Limits& limits)
      : socket_(socket), service_(service), limits_(limits) {}

  /// Whether the next request came with the last one.
  [[nodiscard]] bool has_more() const { return !pending_.empty(); }
  std::variant<Closed, Refused, Accepted> next();

 private:
  const Socket& socket_;
  const Service& service_;
  const Limits& limits_;
  std::string pending_;
};

/// "Not Found".
std::string reason_phrase(int status);

}  // namespace clearhead::http
