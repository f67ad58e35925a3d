#pragma once

#include <memory>
#include <optional>
#include <string>

#include "families/blueprint.h"
#include "train/examples.h"
#include "train/run_folder.h"

namespace clearhead {

/// All that a run starts from, read and checked before anything in its folder is touched.
struct Preparation {
  /// `guards_folder` is for the one process that will write there.
  Preparation(const std::string& file, const RunFolder& folder, const TrainOptions& options,
              bool guards_folder);
  Preparation(const Preparation&) = delete;
  Preparation& operator=(const Preparation&) = delete;
  ~Preparation() = default;

  [[nodiscard]] Parameters::Rules rules() const;

  TrainOptions settings;
  RunState state;
  ModelFiles files;
  Json config = Json::empty("");
  Blueprint blueprint;
  TensorIndex tensors;
  TensorIndex unused;  ///< Those of them that the model does not read, such as a pooler's.
  std::optional<TokenizerFiles> tokenizer;
  Framing framing;
  std::optional<Corpus> corpus;
  std::optional<Examples> examples;

 private:
  void find_state(const RunFolder& folder, bool guards_folder);
  /// Returns the objective.
  TrainingObjective start_from(Repository& repository, bool resuming);
  TrainingObjective start_from_scratch();
  void read_config();

  bool state_lacks_quoting_ = false;
};

}  // namespace clearhead
