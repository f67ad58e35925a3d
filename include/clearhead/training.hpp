// Training a model on a text, a table of labels or conversations, from scratch or from a
// checkpoint.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "clearhead/input.hpp"
#include "clearhead/options.hpp"

namespace clearhead {

/// One step of the optimiser.
struct TrainStep {
  int step = 0;  ///< From 1.
  int steps = 0;
  double loss = 0;  ///< On this step's batch, in nats per predicted token.
  double learning_rate = 0;
  double gradient_norm = 0;  ///< Before clipping.
  int tokens = 0;            ///< That the model read.
};

/// How the model stands after some steps.
struct Evaluation {
  int step = 0;
  std::optional<double> train_loss;  ///< The mean over the steps since the last evaluation.
  std::optional<double> val_loss;    ///< On held-out text: a sample, and at the end all of it.
  std::uint64_t val_tokens = 0;      ///< The predictions that it is the mean of.
  std::string sample;                ///< Something that the model wrote.

  // These are for a classifier, on the same held-out rows.
  std::optional<double> accuracy = {};
  std::optional<double> f1 = {};  ///< The mean of the labels' F1 scores (macro F1).
  std::vector<std::string> labels = {};
  std::vector<std::vector<int>> confusion = {};  ///< [true label, predicted label]
};

/// What is left unset follows the preset or, when resuming, the saved run.
struct TrainOptions {
  std::optional<std::string> model = {};  ///< Fine-tune this one, and do not start from scratch.

  std::optional<std::string> preset = {};  ///< "tiny" (the default), "small" or "gpt2".
  /// "gpt2" (the default) and "llama" learn the next token, "bert" masked ones, and "marian" pairs.
  std::optional<std::string> family = {};
  std::optional<std::string> tokenizer = {};  ///< A model's name. Unset, each character is a token.
  std::optional<int> layers = {};
  std::optional<int> heads = {};
  std::optional<int> kv_heads = {};  ///< For "llama".
  std::optional<int> width = {};
  std::optional<int> mlp_width = {};
  std::optional<std::string> norm = {};  ///< "before", "after" or "none".
  /// "learned", "sinusoidal", "rotary", "relative" or "none".
  std::optional<std::string> positions = {};
  std::optional<bool> mask = {};
  std::optional<bool> residuals = {};
  std::optional<bool> bias = {};

  std::optional<int> context = {};  ///< Tokens in a sequence.
  std::optional<int> steps = {};
  std::optional<int> batch = {};       ///< Sequences in a pass,
  std::optional<int> accumulate = {};  ///< and passes in a step.
  std::optional<double> learning_rate = {};
  std::optional<double> final_learning_rate = {};
  std::optional<int> warmup = {};
  std::optional<double> beta1 = {};
  std::optional<double> beta2 = {};
  std::optional<double> weight_decay = {};
  std::optional<double> clip = {};  ///< The longest gradient; 0 is no limit.
  std::optional<double> dropout = {};
  std::optional<double> held_out =
      {};  ///< The share, at the end of the file, that is not trained on.
  std::optional<std::uint64_t> seed = {};

  std::optional<std::string> column =
      {};  ///< Of a CSV, TSV or JSON Lines file: the text, or the source.
  std::optional<std::string> target_column = {};
  TextOptions text = TextOptions();

  std::optional<int> eval_every = {};
  std::optional<int> save_every = {};
  bool resume = false;
  bool overwrite = false;
  LoadOptions load = LoadOptions();

  /// If a callback throws, as may `load.heartbeat`, the run is saved and the exception passed on.
  std::function<void(const TrainStep&)> on_step = {};
  std::function<void(const Evaluation&)> on_evaluation = {};
  ProgressCallback on_progress = {};  ///< Reading the file, and evaluating.

  std::optional<double> epochs = {};             ///< Passes over the data, in place of `steps`.
  std::optional<std::string> label_column = {};  ///< Trains a classifier of `column`'s texts,
  std::optional<std::string> pair_column = {};   ///< each perhaps with a second text.
  /// Trains a chat. Unset, a table's column "messages" does.
  std::optional<std::string> messages_column = {};

  std::optional<int> lora = {};  ///< Freezes the model, and trains an adapter of this rank.
  std::optional<double> lora_alpha = {};  ///< Twice the rank, unless it is set.
  std::optional<bool> merge = {};         ///< Save a whole model, with the adapter in it.
  std::optional<std::string> dtype = {};  ///< Of the frozen model, as in LoadOptions.
  /// Run each layer again in the backward pass, to save memory. Unset, where it is needed.
  std::optional<bool> recompute = {};

  std::optional<int> snapshots =
      {};  ///< Keep so many checkpoints, from the first step to the last.
  std::optional<std::string> lesson = {};  ///< "induction" makes its own text, and needs no file.
};

/// Writes a Hugging Face folder, with a log, a loss curve and the state to resume from.
Evaluation train(const std::string& file, const std::string& folder,
                 const TrainOptions& options = {});

/// One web page that shows a run's loss and, for each of its snapshots, what every head does on
/// `text`. Unset, that is random tokens twice over.
std::string view_training(const std::string& folder, const std::optional<Input>& text = {},
                          const LoadOptions& options = {.dtype = "auto"});

}  // namespace clearhead
