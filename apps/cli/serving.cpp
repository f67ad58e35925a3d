#include "cli/serving.h"

#include <csignal>

#include "cli/terminal/terminal.h"

namespace clearhead::cli {
namespace {

std::atomic<bool> server_stopped = false;

void stop_server(int /*signal*/) {
  server_stopped = true;
  for (const int signal : {SIGINT, SIGTERM}) (void)std::signal(signal, SIG_DFL);
}

}  // namespace

void check_port(std::optional<int> port) {
  if (port && (*port < 0 || *port > 65535)) throw UsageError("--port must be from 0 to 65535");
}

const std::atomic<bool>& stop_signalled() { return server_stopped; }

void announce(const ModelFlags& model, const Origin& origin, const std::string& url) {
  for (const int signal : {SIGINT, SIGTERM}) (void)std::signal(signal, stop_server);
  if (model.json) {
    JsonWriter json = model.begin_json(origin);
    json.field("url", url);
    json.finish();
  } else {
    print_line("{}", url);
  }
  flush();
}

}  // namespace clearhead::cli
