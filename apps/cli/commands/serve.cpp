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
  std::vector<std::string> models;
  std::vector<std::string> names;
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
    flags.add("--name", "NAME", names,
              "The model's name in requests; give one for each -m (default: as in -m)");
    flags.add(
        "--api-key-file", "PATH", key_file,
        fmt::format("A file with the API key that clients must send; or set {}", kKeyVariable));
    flags.add("--cors", "ORIGIN", access.origins,
              "Let this site's pages call the API; may be repeated");
    flags.add(
        "--allow-host", "NAME", access.hosts,
        "Let clients reach the server by this name, such as host.docker.internal; may be repeated");
    flags.add("--truncate", settings.truncate,
              "Cut texts that are too long, and drop a chat's oldest turns");
    flags.add("--ignore-tools", settings.ignore_tools,
              "Answer in plain text where the model has no tool format");
    flags.add("--separate-reasoning", settings.separate_reasoning,
              "Give a plain chat's reasoning in reasoning_content, and not in its text");
    flags.add("--quiet", quiet, "Log no requests");
    flags.group("Limits");
    limit("--batch", settings.batch, "Sequences that a model runs at once");
    limit("--max-requests", settings.requests, "Requests running or waiting");
    limit("--encoder-tokens", settings.encoder_tokens, "Tokens in one text for an encoder");
    limit("--cache-mb", settings.cache_mb, "MB of KV cache, in use or kept for reuse");
    limit("--request-mb", settings.request_mb,
          "MB for one request's tokens, results and activations");
    limit("--body-mb", body_mb, "MB in a request's body");
    limit("--timeout", timeout, "Seconds that a client may idle or stall");
    flags.group("Options");
    model.generates = true;
    model.several = &models;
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
    for (const std::string& name : access.hosts) {
      if (name.empty() || name.find_first_of("/*") != std::string::npos)
        throw UsageError("--allow-host takes a name, as in host.docker.internal, not " +
                         quote(name));
    }
    if (!names.empty() && names.size() != models.size()) {
      throw UsageError(
          fmt::format("there are {} of -m, but {} of --name; give one for each, in order",
                      models.size(), names.size()));
    }
  }

  [[nodiscard]] std::vector<serve::NamedModel> load() const {
    std::vector<serve::NamedModel> named;
    const auto load_all = [&](const std::string& /*first*/, const LoadOptions& options) {
      for (const Model& each : load_together(models, options)) {
        std::string name = names.empty() ? "" : names[named.size()];
        if (name.empty()) name = each.origin().model;
        if (std::ranges::count(named, name, &serve::NamedModel::name) > 0)
          throw UsageError(
              fmt::format("two models are called {}; give each its own --name", quote(name)));
        named.push_back({std::move(name), each});
      }
      return named[0].model;
    };
    model.open(load_all);
    return named;
  }

  void run() {
    constexpr size_t kIdleConnections = 128;
    if (models.empty()) models.emplace_back();
    std::ranges::replace(models, std::string(), model.fallback);
    check();
    access.key = read_api_key(key_file);
    if (host == "localhost") host = kLoopback;
    const std::string url_host = host.find(':') == std::string::npos ? host : "[" + host + "]";
    access.on_loopback = http::is_loopback_host(url_host);
    http::Socket listener = http::Socket::listen(host, port);

    const std::vector<serve::NamedModel> loaded = load();
    const serve::Api api(loaded, settings);
    const serve::ApiService service(api, access, quiet ? nullptr : note);
    const http::Limits limits{.body_bytes = size_t{1'000'000} * body_mb,
                              .connections = settings.requests + kIdleConnections,
                              .patience = std::chrono::seconds(timeout)};

    announce(model, loaded[0].model.origin(),
             fmt::format("http://{}:{}/v1", url_host, listener.port()));
    (void)std::signal(SIGPIPE, SIG_IGN);  // A log that nobody reads any more must not end us.
    names.resize(loaded.size());
    std::ranges::transform(loaded, names.begin(), &serve::NamedModel::name);
    note(fmt::format("serving {} at that address; Ctrl-C stops it", join(names, ", ")));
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
