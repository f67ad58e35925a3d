// The input is an HTTP request, or a digit for a route and then its body. A request may be refused,
// but never as the server's own failure.
#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <cstdlib>

#include "http/request_reader.h"
#include "serve/api_service.h"
#include "serve/fault.h"

namespace {

using namespace clearhead;

struct Enough {};

const serve::Api& api() {
  const auto fixture = [](const std::string& name) {
    return serve::NamedModel{name, load(TESTS_FOLDER "/fixtures/" + name, {.threads = 1})};
  };
  static const serve::Api kApi({fixture("llama"), fixture("bert-classifier")}, {.request_mb = 2});
  return kApi;
}

void read_http(std::string_view bytes) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) std::abort();
  const http::Socket server(ends[0]);
  if (!http::Socket(ends[1]).write(bytes, http::Clock::now())) return;
  const serve::ApiService service(api(), {}, {});
  const http::Limits limits;
  (void)http::RequestReader(server, service, limits).next();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr int kRoutes = static_cast<int>(serve::Route::classify) + 1;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  if (size == 0 || data[0] < '0' || data[0] >= '0' + kRoutes) {
    read_http(input);
    return 0;
  }
  try {
    const auto heartbeat = [beats = 0]() mutable {
      if (++beats > 4) throw Enough();
    };
    api()
        .accept(static_cast<serve::Route>(data[0] - '0'), input.substr(1), heartbeat)
        .write([](std::string_view) {});
  } catch (const serve::Fault& fault) {
    if (fault.status == 500) std::abort();
  } catch (const Enough&) {
  }
  return 0;
}
