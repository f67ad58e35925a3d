#include <csignal>
#include <exception>
#include <new>

#include "cli/commands.h"
#include "cli/terminal/terminal.h"
#include "formats/output.h"

int main(int argc, char** argv) {
  using namespace clearhead::cli;
  (void)std::signal(SIGXFSZ, SIG_IGN);  // A limit on file size is then an error, not a kill.
  const clearhead::InputLog inputs;     // No output may replace what the command has read.
  try {
    dispatch(all_commands(), argc, argv);
    flush();
    return 0;
  } catch (const UsageError& error) {
    const std::string message = error.what();
    note(message + (message.ends_with('?') ? " See --help" : "; see --help"));
    return 2;
  } catch (const std::bad_alloc&) {
    note("out of memory");
  } catch (const std::exception& error) {
    note(error.what());
  }
  return 1;
}
