#pragma once

#include <optional>
#include <string>

#include "clearhead/training.hpp"
#include "formats/output.h"
#include "train/model_files.h"
#include "train/parameters.h"

namespace clearhead {

/// Where a run stands, beside its tensors.
struct RunState {
  std::string settings;  ///< As JSON.
  std::string corpus;    ///< Its fingerprint.
  int step = 0;
  Evaluation evaluation{.step = -1};  ///< The latest.
  double losses = 0;                  ///< Summed over the steps since.
  uint64_t log_bytes = 0;
  std::string base = {};  ///< For an adapter, the frozen model's name, with its commit.
  std::string base_checksum = {};
  /// If so it is written as version 1, which a release that knows no later one can resume.
  bool is_of_first_format = true;
};

/// What a checkpoint's file of weights holds.
struct SavedWeights {
  std::string file_name;
  const Parameters* learned;  ///< Null if `others` has them all.
  const TensorIndex& others;
};

inline std::string run_log_path(const std::string& folder) {
  return folder + "/training/log.jsonl";
}
/// The steps and folders of a run's snapshots, in order.
std::vector<std::pair<int, std::string>> find_snapshots(const std::string& folder);

/// A run's output: a Hugging Face folder, with a folder named "training" in it for the log, the
/// loss curve and the state. The state is one file that has all that resuming needs of the weights
/// too, so no moment leaves two files that must agree.
class RunFolder {
 public:
  /// The one process that `writes` takes the folder, if it exists, and completes any replacement
  /// that a killed run began.
  RunFolder(std::string path, bool writes);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string state_path() const { return path_ + "/training/state.safetensors"; }
  /// The folder itself, or the nearest one above it that exists.
  [[nodiscard]] std::string nearest_existing() const;
  /// Whether it holds anything that could be lost.
  [[nodiscard]] bool is_in_use() const;
  /// Throws if a new run would remove one of its inputs, or a file that is part of no model.
  void check_overwrite() const;
  [[nodiscard]] std::optional<RunState> read_state() const;
  /// Of a state after step 0.
  [[nodiscard]] TensorIndex saved_weights() const;
  void read_optimiser(Parameters& parameters, bool with_weights) const;

  /// Opens the log, cut back to where that state was saved. At step 0 it writes these files too,
  /// but a model that is there stays until the first `save` after step 0.
  void begin(const RunState& state, const ModelFiles& files);
  [[nodiscard]] bool replaces_model() const { return replacement_.has_value(); }
  void log(const std::string& line) { log_->write(line); }
  /// `unused` are the starting model's tensors that training does not touch.
  void save(RunState state, const Parameters& parameters, const TensorIndex& unused,
            const SavedWeights& weights, int steps);
  /// Keeps a copy of the model that was just saved.
  void keep_snapshot(int step);

 private:
  [[nodiscard]] std::string log_path() const { return run_log_path(path_); }
  [[nodiscard]] bool holds_model() const;
  /// Where the file of that path is written for now.
  [[nodiscard]] std::string destination(const std::string& path) const;
  void claim();
  void write_state(const RunState& state, const Parameters* parameters,
                   const TensorIndex& unused) const;

  std::string path_;
  std::optional<OutputClaim> claim_;
  std::optional<Replacement> replacement_;
  std::optional<File> log_;
  bool first_snapshot_waits_ = false;  // For the old model to be replaced.
};

}  // namespace clearhead
