#include <unistd.h>

#include <csignal>
#include <iostream>

#include "base/error.h"
#include "base/string_util.h"
#include "cli/commands.h"
#include "cli/common.h"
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
  SchemaFlag schema;
  ModelFlags model;
  const Flags* declared = nullptr;

  void declare(Flags& flags) {
    declared = &flags;
    flags.add("text", "", turns, "Your turns; with none, they are read as you type them");
    flags.add("--file", "PATH", file, "Read one turn a line from a file");
    flags.add_table(reading, {"quoting"});
    flags.add("--system", "TEXT", system, "The system prompt");
    flags.add_table(setup);
    flags.add_table(options, {"slide"});
    schema.declare(flags);
    model.generates = true;
    model.declare(flags, kAssistant);
    model.declare_zero(flags);
  }

  void run() {
    if (file && !turns.empty()) throw UsageError("give turns or --file, not both");
    if (file) {
      TextReader text(*file, reading);
      for (std::string line; text.read_line(line);) turns.push_back(line);
      if (turns.empty()) fail(ErrorKind::invalid_argument, "{} holds no turns", text.path());
    }
    if (system) setup.messages.push_back({"system", *system});
    schema.read(options);
    const Model loaded = model.load(Purpose::chat);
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
        note(declared->spell(error.what()));  // The conversation is as it was, and can go on.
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
    model.json ? model.print_json(loaded.origin(), result, {"dropped", "kept"}) : print("\n");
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
