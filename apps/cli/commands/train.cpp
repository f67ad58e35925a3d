#include <atomic>
#include <csignal>

#include "base/error.h"
#include "cli/commands.h"
#include "cli/common.h"
#include "cli/mpi_group.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/training_report.h"
#include "formats/file.h"

namespace clearhead::cli {
namespace {

std::atomic<int> training_signal = 0;
struct TrainingStopped {};

void stop_training(int signal) {
  training_signal = signal;
  (void)std::signal(signal, SIG_DFL);  // A second one ends the process at once.
}

struct Train {
  std::optional<std::string> file;
  std::optional<std::string> out;
  TrainOptions options;
  bool json = false;

  void declare(Flags& flags) {
    flags.add("--file", "PATH", file,
              "The text; for pairs, a source, a tab and a target on each line");
    flags.add("--out", "FOLDER", out, "Save the model in this folder");
    flags.add("--json", json, "Print each evaluation as a line of JSON");
    flags.add_table(options);
  }

  void run() {
    if (!file || !out) throw UsageError("give a --file to learn from, and an --out folder");
    if (!train_with(*join_group())) (void)std::raise(training_signal);
  }

  /// False if a signal stopped it.
  bool train_with(const ProcessGroup& group) {
    TrainingReport report(json);
    if (group.is_root()) report.follow(options);
    for (const int signal : {SIGINT, SIGTERM}) (void)std::signal(signal, stop_training);
    options.load.heartbeat = [] {
      if (training_signal != 0) throw TrainingStopped();
    };
    if (group.is_root() && options.resume && !is_folder(*out))
      note(fmt::format("{} does not exist yet, so the run starts at step 0", *out));
    try {
      const Evaluation result = train_in_group(*file, *out, options, group);
      if (!group.is_root()) return true;
      report.finish(result);
      if (!json)
        print_line("\nThe model is in {0}, and its loss curve in {0}/training/loss.svg",
                   printable(*out));
      return true;
    } catch (const TrainingStopped&) {
      report.erase();
      if (report.step() > 0)
        note(fmt::format("stopped, and saved step {}; --resume goes on from there", report.step()));
      flush();
      return false;
    }
  }
};

}  // namespace

Command train_command() {
  return make_command<Train>("train", "Train a new model on a text file, or fine-tune one",
                             "train --file shakespeare.txt --out bard");
}

}  // namespace clearhead::cli
