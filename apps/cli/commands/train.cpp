#include <atomic>
#include <csignal>
#include <cstdio>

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
  // A second Ctrl-C ends the process at once. The others often come twice, as from `timeout`.
  if (signal == SIGINT) (void)std::signal(signal, SIG_DFL);
}

struct Train {
  std::optional<std::string> file;
  std::optional<std::string> out;
  TrainOptions options;
  bool json = false;

  void declare(Flags& flags) {
    flags.add(
        "--file", "PATH", file,
        "A text, a table, or conversations; for pairs, a source, a tab and a target on each line");
    flags.add("--out", "FOLDER", out, "Save the model in this folder");
    flags.add("--json", json, "Print each evaluation as a line of JSON");
    flags.add_table(options);
    options.load.on_warning = [&flags](const std::string& message) { note(flags.spell(message)); };
  }

  void run() {
    if (!(file || options.lesson) || !out)
      throw UsageError("give a --file to learn from, and an --out folder");
    if (train_with(*join_group())) return;
    (void)std::signal(training_signal, SIG_DFL);
    (void)std::raise(training_signal);
  }

  /// False if a signal stopped it.
  bool train_with(const ProcessGroup& group) {
    TrainingReport report(json);
    if (group.is_root()) report.follow(options);
    options.on_evaluation = [show = options.on_evaluation](const Evaluation& evaluation) {
      try {
        if (show) show(evaluation);
      } catch (const Error&) {
        if (training_signal == 0) throw;  // Otherwise the reader has left, and the signal stops us.
      }
    };
    for (const int signal : {SIGINT, SIGTERM}) (void)std::signal(signal, stop_training);
    for (const int signal : {SIGHUP, SIGPIPE}) {  // Unless they are ignored, as under nohup.
      if (std::signal(signal, stop_training) == SIG_IGN) (void)std::signal(signal, SIG_IGN);
    }
    options.load.heartbeat = [] {
      if (training_signal != 0) throw TrainingStopped();
    };
    if (group.is_root() && options.resume && !is_folder(*out))
      note(fmt::format("{} does not exist yet, so the run starts at step 0", *out));
    try {
      const Evaluation result = train_in_group(file.value_or(""), *out, options, group);
      if (!group.is_root()) return true;
      report.finish(result);
      if (json) return true;
      print_line("\nThe model is in {0}, and its loss curve in {0}/training/loss.svg",
                 printable(*out));
      if (is_folder(*out + "/training/snapshots"))
        print_line("To watch it learn: clearhead view --training {}", printable(*out));
      return true;
    } catch (const TrainingStopped&) {
      report.erase();
      if (report.step() > 0)
        note(fmt::format("stopped, and saved step {}; --resume goes on from there", report.step()));
      (void)std::fflush(stdout);
      return false;
    }
  }
};

}  // namespace

Command train_command() {
  return make_command<Train>("train",
                             "Train a new model, or fine-tune one on text, labels or conversations",
                             "train --lesson induction --out copier");
}

}  // namespace clearhead::cli
