#include <atomic>
#include <csignal>

#include "base/error.h"
#include "cli/commands.h"
#include "cli/common.h"
#include "cli/mpi_team.h"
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
  bool no_mask = false;
  bool no_residuals = false;
  bool bias = false;
  bool no_bias = false;

  void declare(Flags& flags) {
    flags.add("--file", "PATH", file,
              "The text; for pairs, a source, a tab and a target on each line");
    flags.add("--out", "FOLDER", out, "Where the model goes");
    flags.add("-m,--model", "NAME[@REVISION]|FOLDER", options.model,
              "Fine-tune this model, and do not start from scratch");
    flags.add("--resume", options.resume,
              "Go on from the folder's last checkpoint, with its settings");
    flags.add("--overwrite", options.overwrite, "Replace the model that is in the folder");
    flags.add("--json", json, "Print each evaluation as a line of JSON");
    flags.add("--threads", "N", options.load.threads, "Default: one for each core");
    flags.add("--offline", options.load.offline, "Use only models that are downloaded already");
    flags.group("Data");
    flags.add("--column", "NAME", options.column,
              "Of a CSV, TSV or JSON Lines file: the text, or the source");
    flags.add("--target-column", "NAME", options.target_column, "The same for the target");
    flags.add("--held-out", "SHARE", options.held_out,
              "Of the file's end, to measure on (default 0.1)");
    declare_text_options(flags, options.text);
    declare_model(flags);
    declare_recipe(flags);
  }

  void declare_model(Flags& flags) {
    flags.group("A new model");
    flags.add("--preset", "tiny|small|gpt2", options.preset, "Sizes and a recipe (default tiny)");
    flags.add("--family", "gpt2|llama|bert|marian", options.family,
              "bert learns masked tokens, and marian pairs (default gpt2)");
    flags.add("--tokenizer", "NAME|FOLDER", options.tokenizer,
              "Use this model's (default: a token for each character)");
    flags.add("--layers", "N", options.layers, "Blocks in each stack");
    flags.add("--heads", "N", options.heads, "They must divide the width");
    flags.add("--kv-heads", "N", options.kv_heads, "For llama, fewer key/value heads");
    flags.add("--width", "N", options.width, "Of the residual stream");
    flags.add("--mlp-width", "N", options.mlp_width, "Of the feed-forward network");
    flags.add("--norm", "before|after|none", options.norm, "Where each block normalises");
    flags.add("--positions", "KIND", options.positions,
              "learned, sinusoidal, rotary, relative or none");
    flags.add("--no-mask", no_mask, "Let tokens see later ones");
    flags.add("--no-residuals", no_residuals, "Replace the stream, and do not add to it");
    flags.add("--bias", bias, "Learn biases, as bert and marian do by default");
    flags.add("--no-bias", no_bias, "Leave them at zero");
  }

  void declare_recipe(Flags& flags) {
    flags.group("Recipe");
    flags.add("--steps", "N", options.steps, "Of the optimiser");
    flags.add("--context", "N", options.context, "Tokens in a sequence");
    flags.add("--batch", "N", options.batch, "Sequences in a pass");
    flags.add("--accumulate", "N", options.accumulate, "Passes in a step (default 1)");
    flags.add("--learning-rate", "RATE", options.learning_rate, "At its peak");
    flags.add("--final-learning-rate", "RATE", options.final_learning_rate,
              "Default: a tenth of that");
    flags.add("--warmup", "N", options.warmup, "Steps up to the peak (default: a twentieth)");
    flags.add("--beta1", "B", options.beta1, "AdamW's memory of the gradient,");
    flags.add("--beta2", "B", options.beta2, "and of its square");
    flags.add("--weight-decay", "D", options.weight_decay, "Of matrices");
    flags.add("--clip", "NORM", options.clip, "The longest gradient (default 1; 0 is no limit)");
    flags.add("--dropout", "P", options.dropout, "Of the embeddings, and of each part's output");
    flags.add("--seed", "N", options.seed, "Default 0");
    flags.add("--eval-every", "N", options.eval_every, "Steps between evaluations and samples");
    flags.add("--save-every", "N", options.save_every,
              "Steps between checkpoints (default: the same)");
  }

  void run() {
    if (!file || !out) throw UsageError("give a --file to learn from, and an --out folder");
    if (bias && no_bias) throw UsageError("give --bias or --no-bias, not both");
    require_at_least("--threads", options.load.threads, 0);
    if (no_mask) options.mask = false;
    if (no_residuals) options.residuals = false;
    if (bias || no_bias) options.bias = bias;

    if (!train_with(*join_team())) (void)std::raise(training_signal);
  }

  /// False if a signal stopped it.
  bool train_with(const Team& team) {
    TrainingReport report(json);
    if (team.leads()) report.follow(options);
    for (const int signal : {SIGINT, SIGTERM}) (void)std::signal(signal, stop_training);
    options.load.heartbeat = [] {
      if (training_signal != 0) throw TrainingStopped();
    };
    if (team.leads() && options.resume && !is_folder(*out))
      note(fmt::format("{} does not exist yet, so the run starts at step 0", *out));
    try {
      const Evaluation result = train_in_team(*file, *out, options, team);
      if (!team.leads()) return true;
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
