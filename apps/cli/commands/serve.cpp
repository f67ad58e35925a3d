#include <algorithm>
#include <csignal>

#include "base/error.h"
#include "base/string_util.h"
#include "base/system.h"
#include "cli/commands.h"
#include "cli/serving.h"
#include "cli/terminal/terminal.h"
#include "formats/text_file.h"
#include "serve/api_service.h"

namespace clearhead::cli {
namespace {

constexpr const char* kKeyVariable = "CLEARHEAD_API_KEY";

/// Never from a flag, which other users of the machine could read.
std::string read_api_key(const std::optional<std::string>& file) {
  const std::optional<std::string> text = file ? read_text(*file, {}) : environment(kKeyVariable);
  if (!text) return "";
  const std::string_view key = trim(*text);
  if (key.empty() || !std::ranges::all_of(key, [](char c) { return c > ' ' && c <= '~'; })) {
    fail(ErrorKind::invalid_argument, "{} must hold one API key, in ASCII and without spaces",
         file.value_or(kKeyVariable));
  }
  return std::string(key);
}

void check_origin(std::string_view origin) {
  const size_t scheme = origin.find("://");
  if (origin == "*" ||
      (scheme != std::string::npos && origin.find('/', scheme + 3) == std::string::npos))
    return;
  throw UsageError("--cors takes * or an origin with no path, as in http://localhost:3000, not " +
                   quote(origin));
}

struct Serve {
  ModelFlags model;
  serve::Settings settings;
  serve::Access access;
  std::string host = kLoopback;
  int port = 8000;
  std::optional<std::string> key_file;
  int body_mb = 4;
  int timeout = 30;
  bool quiet = false;

  void declare(Flags& flags) {
    const auto limit = [&](const char* name, int& target, const char* help) {
      flags.add(name, "N", target, fmt::format("{} (default {})", help, target));
    };
    flags.add("--host", "ADDRESS", host,
              "Listen on this address (default 127.0.0.1: only this machine)");
    limit("--port", port, "Listen on this port; 0 is any free one");
    flags.add("--name", "NAME", settings.name, "The model's name in requests (default: as in -m)");
    flags.add(
        "--api-key-file", "PATH", key_file,
        fmt::format("A file with the API key that clients must send; or set {}", kKeyVariable));
    flags.add("--cors", "ORIGIN", access.origins,
              "Let this site's pages call the API; may be repeated");
    flags.add("--quiet", quiet, "Log no requests");
    flags.group("Limits");
    limit("--batch", settings.batch, "Sequences that run at once");
    limit("--max-requests", settings.requests, "Requests running or waiting");
    limit("--encoder-tokens", settings.encoder_tokens, "Tokens in one text for an encoder");
    limit("--cache-mb", settings.cache_mb, "MB of KV cache, in use or kept for reuse");
    limit("--request-mb", settings.request_mb,
          "MB for one request's tokens, results and activations");
    limit("--body-mb", body_mb, "MB in a request's body");
    limit("--timeout", timeout, "Seconds that a client may idle or stall");
    flags.group("Options");
    model.generates = true;
    model.declare(flags, kGpt2);
  }

  void check() const {
    check_port(port);
    require_at_least("--batch", settings.batch, 1);
    require_at_least("--max-requests", settings.requests, 1);
    require_at_least("--encoder-tokens", settings.encoder_tokens, 8);
    require_at_least("--cache-mb", settings.cache_mb, 1);
    require_at_least("--request-mb", settings.request_mb, 1);
    require_at_least("--body-mb", body_mb, 1);
    require_at_least("--timeout", timeout, 1);
    for (const std::string& origin : access.origins) check_origin(origin);
  }

  void run() {
    constexpr size_t kIdleConnections = 128;
    check();
    access.key = read_api_key(key_file);
    if (host == "localhost") host = kLoopback;
    const std::string url_host = host.find(':') == std::string::npos ? host : "[" + host + "]";
    access.on_loopback = http::is_loopback_host(url_host);
    http::Socket listener = http::Socket::listen(host, port);

    const Model loaded = model.load();
    if (settings.name.empty()) settings.name = loaded.origin().model;
    const serve::Api api(loaded, settings);
    const serve::ApiService service(api, access, quiet ? nullptr : note);
    const http::Limits limits{.body_bytes = size_t{1'000'000} * body_mb,
                              .connections = settings.requests + kIdleConnections,
                              .patience = std::chrono::seconds(timeout)};

    announce(model, loaded.origin(), fmt::format("http://{}:{}/v1", url_host, listener.port()));
    (void)std::signal(SIGPIPE, SIG_IGN);  // A log that nobody reads any more must not end us.
    note(fmt::format("serving {} at that address; Ctrl-C stops it", settings.name));
    if (!access.on_loopback && access.key.empty())
      note(fmt::format("anyone who can reach this machine can use it; set {}", kKeyVariable));
    http::serve(std::move(listener), service, limits, stop_signalled());
  }
};

}  // namespace

Command serve_command() {
  return make_command<Serve>("serve", "Answer OpenAI's API, with attention on request",
                             "serve -m HuggingFaceTB/SmolLM2-135M-Instruct --port 8000");
}

}  // namespace clearhead::cli
