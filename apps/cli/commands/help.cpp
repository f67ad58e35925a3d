#include "cli/commands.h"
#include "cli/terminal/terminal.h"

namespace clearhead::cli {
namespace {

struct ShowHelp {
  std::optional<std::string> command;

  void declare(Flags& flags) {
    flags.add("command", "COMMAND", command, "The command to explain; with none, all are listed");
  }

  void run() const { print(help_text(all_commands(), command)); }
};

}  // namespace

Command help_command() {
  return make_command<ShowHelp>("help", "List the commands, or one command's flags", "help embed");
}

}  // namespace clearhead::cli
