#include <csignal>
#include <exception>
#include <new>

#include "cli/commands.h"
#include "cli/terminal/terminal.h"

int main(int argc, char** argv) {
  using namespace clearhead::cli;
  (void)std::signal(SIGXFSZ, SIG_IGN);  // A limit on file size is then an error, not a kill.
  try {
    dispatch({attend_command(),   view_command(),      generate_command(), chat_command(),
              predict_command(),  score_command(),     embed_command(),    compare_command(),
              classify_command(), run_command(),       patch_command(),    lens_command(),
              heads_command(),    attribute_command(), train_command(),    serve_command(),
              blend_command(),    tokenize_command(),  info_command(),     pull_command(),
              bench_command()},
             argc, argv);
    flush();
    return 0;
  } catch (const UsageError& error) {
    note(std::string(error.what()) + "; see --help");
    return 2;
  } catch (const std::bad_alloc&) {
    note("out of memory");
  } catch (const std::exception& error) {
    note(error.what());
  }
  return 1;
}
