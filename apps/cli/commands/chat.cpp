#include <unistd.h>

#include <csignal>
#include <iostream>

#include "base/error.h"
#include "base/string_util.h"
#include "cli/commands.h"
#include "cli/generation.h"
#include "cli/terminal/terminal.h"
#include "formats/text_file.h"

namespace clearhead::cli {
namespace {

volatile std::sig_atomic_t interrupted = 0;

struct Converse {
  std::vector<std::string> turns;
  std::optional<std::string> file;
  TextOptions reading;
  std::optional<std::string> system;
  ChatOptions setup;
  GenerateOptions options;
  ModelFlags model;

  void declare(Flags& flags) {
    flags.add("text", "", turns, "Your turns; with none, they are read as you type them");
    flags.add("--file", "PATH", file, "Read one turn a line from a file");
    declare_text_options(flags, reading);
    flags.add("--system", "TEXT", system, "Instructions that come before the conversation");
    flags.add("--variables", "JSON", setup.variables,
              R"(For the template: '{"enable_thinking": false}')");
    flags.add("--truncate", options.truncate, "Forget the oldest turns when the context is full");
    declare_generation(flags, options, 1024);
    model.declare(flags, kAssistant);
    model.declare_zero(flags);
  }

  void run() {
    check_generation(options);
    if (file && !turns.empty()) throw UsageError("give turns or --file, not both");
    if (file) {
      TextReader text(*file, reading);
      for (std::string line; text.read_line(line);) turns.push_back(line);
      if (turns.empty()) fail(ErrorKind::invalid_argument, "{} holds no turns", text.path());
    }
    if (system) setup.messages.push_back({"system", *system});
    const Model loaded = model.load();
    options.edits = model.edits(loaded);
    Chat chat = loaded.chat(setup);
    for (const std::string& turn : turns) reply(loaded, chat, turn);
    if (file || !turns.empty()) return;
    if (isatty(STDIN_FILENO) != 0) return converse(loaded, chat);
    // A line at a time, so that another program can answer what it reads.
    for (std::string line; std::getline(std::cin, line);) {
      if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
      if (line.ends_with('\r')) line.pop_back();
      reply(loaded, chat, line);
    }
  }

  void converse(const Model& loaded, Chat& chat) {
    note("Ctrl-C stops a reply, /reset starts again, and Ctrl-D or /exit ends");
    for (std::string line;
         std::cerr << "\n> " && std::getline(std::cin, line) && line != "/exit";) {
      if (line == "/reset") {
        chat = loaded.chat(setup);
        continue;
      }
      interrupted = 0;
      (void)std::signal(SIGINT, [](int) {
        interrupted = 1;
        (void)std::signal(SIGINT, SIG_DFL);
      });
      try {
        reply(loaded, chat, line);
      } catch (const Error& error) {
        note(error.what());  // The conversation is as it was, and can go on.
      }
      (void)std::signal(SIGINT, SIG_DFL);
    }
  }

  void reply(const Model& loaded, Chat& chat, const std::string& turn) {
    if (trim(turn).empty()) return;
    options.on_text = [&](std::string_view text) {
      if (!model.json) print(printable(text, true));
      flush();
      return interrupted == 0;
    };
    const Generation result = chat.send(turn, options);
    model.json ? write_generation(model.begin_json(loaded.origin()), result) : print("\n");
    flush();
    warn_if_cut(result.dropped);
    if (!model.json && result.finish_reason == FinishReason::length) {
      note(fmt::format("the reply reached its limit of {} tokens", result.ids.size()));
    }
  }
};

}  // namespace

Command chat_command() {
  return make_command<Converse>("chat", "Talk with an instruction-tuned model",
                                R"(chat --system "Answer in one sentence.")");
}

}  // namespace clearhead::cli
