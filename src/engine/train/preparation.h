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
  std::unique_ptr<const Examples> examples;
  /// For an adapter: its base's name and commit, as another folder or a later day will find it.
  std::string base_name;
  std::string base_revision;

 private:
  void find_state(const RunFolder& folder, bool guards_folder);
  /// These return the objective, if it is to predict tokens.
  TrainingObjective start_from(const std::string& name, bool has_weights);
  TrainingObjective start_from_scratch();
  void open_files(const std::string& name, bool has_weights);
  void open_gguf(const std::string& name);
  void note_base(const Origin& origin);
  void read_config();
  void read_text(const std::string& file, const RunFolder& folder, TrainingObjective objective);
  void read_rows(const std::string& file, bool has_weights);
  [[nodiscard]] std::vector<Example> become_classifier(const std::string& file, bool has_weights);
  void check_same_data(const std::string& file, const std::string& fingerprint);

  std::optional<std::string> chat_template_;
  Json generation_config_ = Json::empty("");
  bool state_lacks_quoting_ = false;
};

}  // namespace clearhead
