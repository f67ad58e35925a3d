#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <thread>

#include "base/error.h"
#include "base/system.h"
#include "cli/commands.h"
#include "cli/common.h"
#include "cli/files/page_flags.h"
#include "cli/serving.h"
#include "cli/terminal/terminal.h"
#include "view/viewer_service.h"

extern char** environ;  // NOLINT(readability-redundant-declaration): macOS has it in no header.

namespace clearhead::cli {
namespace {

constexpr int kViewerPort = 7117;

http::Socket listen_for_browsers(std::optional<int> port) {
  try {
    return http::Socket::listen(kLoopback, port.value_or(kViewerPort));
  } catch (const Error&) {
    if (port) throw;
    return http::Socket::listen(kLoopback, 0);
  }
}

void open_in_browser(std::string url) {
#ifdef __APPLE__
  std::string opener = "open";
#else
  // Without a display, xdg-open would start a text browser over our terminal.
  if (!environment("DISPLAY") && !environment("WAYLAND_DISPLAY")) return;
  std::string opener = "xdg-open";
#endif
  const std::array<char*, 3> arguments = {opener.data(), url.data(), nullptr};
  pid_t child = 0;
  if (posix_spawnp(&child, opener.c_str(), nullptr, nullptr, arguments.data(), environ) == 0)
    std::thread([child] { waitpid(child, nullptr, 0); }).detach();
}

struct View {
  InputFlags input;
  ModelFlags model;
  PageFlags page;
  ViewOptions options;
  std::optional<int> port;
  std::vector<std::string> also;
  std::optional<std::string> training;
  bool no_browser = false;
  bool no_model = false;

  void declare(Flags& flags) {
    input.declare_with_pair(flags);
    page.declare(flags, "Save all the views as one page, instead of serving them");
    flags.add("--port", "N", port,
              fmt::format("The port on {} (default {}, or any free one)", kLoopback, kViewerPort));
    flags.add("--no-browser", no_browser, "Only print the address");
    flags.add("--no-model", no_model, "Only the views that need no model, and no download");
    flags.add("--also", "NAME|FOLDER", also,
              "Offer this model too, beside those in the cache; may be repeated");
    flags.add("--training", "FOLDER", training,
              "Show how a run's heads were learned, as it goes on; see train --snapshots");
    flags.add_table(options);
    model.declare(flags, kGpt2);
    model.declare_zero(flags);
  }

  void check() const {
    check_port(port);
    if (options.position && !options.token.empty())
      throw UsageError("give --token or --position, not both");
    if (port && page.wanted()) throw UsageError("give --html or --port, not both");
    if (!also.empty() && page.wanted()) throw UsageError("give --html or --also, not both");
    if (model.json && page.wanted()) throw UsageError("give --html or --json, not both");
  }

  void run() {
    check();
    const bool looks = !options.token.empty() || options.position || !options.to.empty() ||
                       !options.layers.empty() || !options.heads.empty() || options.kind ||
                       options.target;
    const bool experiments = !options.word.empty() || options.corrupt || !model.zeroed.empty();
    const bool names_model = !model.name.empty() || !model.options.adapter.empty();
    if (no_model && (input.given() || names_model || looks || experiments))
      throw UsageError("--no-model takes no text, no -m, and no flag that needs a model");
    if (training && (names_model || looks || experiments || no_model || !also.empty()))
      throw UsageError("--training takes a text, but no -m, and no flag of the other views");
    const std::optional<Input> text = input.given() ? std::optional(input.read()) : std::nullopt;
    page.prepare(options);
    std::optional<http::Socket> listener =
        page.wanted() ? std::nullopt : std::optional(listen_for_browsers(port));

    model.options.heartbeat = [] {
      if (stop_signalled()) fail(ErrorKind::io, "the viewer has stopped");
    };
    if (training) {
      const viewer::TrainingView run(*training, text, model.options);
      if (!listener) return page.save(run.page(false));
      return serve(std::move(*listener), viewer::TrainingService(run), {.model = *training});
    }
    const std::optional<Model> loaded = no_model ? std::nullopt : std::optional(model.load());
    if (loaded) options.edits = model.edits(*loaded);
    const auto viewer = std::make_shared<const viewer::Viewer>(loaded, text, options);
    if (!listener) return page.save(viewer->saved_page());

    ModelFlags other = model;
    other.options.bos = false;
    other.options.adapter = "";
    for (const std::string& name : also) {
      other.name = name;
      other.open(pull);
    }
    const std::optional<Info> first =
        loaded ? std::optional(Info{loaded->origin(), loaded->config()}) : std::nullopt;
    const viewer::ModelChoices choices(viewer, first, also, model.options);
    serve(std::move(*listener), viewer::ViewerService(choices), first ? first->origin : Origin{});
  }

  void serve(http::Socket listener, const http::Service& service, const Origin& origin) const {
    const std::string url = fmt::format("http://{}:{}/", kLoopback, listener.port());
    announce(model, origin, url);
    note("the viewer is at that address; Ctrl-C stops it");
    if (!no_browser && stdout_is_terminal()) open_in_browser(url);
    http::serve(std::move(listener), service, {}, stop_signalled());
  }
};

}  // namespace

Command view_command() {
  return make_command<View>(
      "view", "Explore attention and activations in a browser",
      R"(view "The animal didn't cross the street because it was too tired")");
}

}  // namespace clearhead::cli
