#include "cli/commands.h"

namespace clearhead::cli {

std::vector<Command> all_commands() {
  std::vector<Command> commands;
  std::string task;
#define CLEARHEAD_START(heading) task = heading;
#define CLEARHEAD_MAKE(name) commands.emplace_back(name##_command()).task = task;
  CLEARHEAD_COMMANDS(CLEARHEAD_START, CLEARHEAD_MAKE)
#undef CLEARHEAD_MAKE
#undef CLEARHEAD_START
  return commands;
}

}  // namespace clearhead::cli
