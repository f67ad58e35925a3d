#include "train/run_folder.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/error.h"
#include "train/log_lines.h"
#include "train/loss_curve.h"

namespace clearhead {
namespace {

namespace fs = std::filesystem;

constexpr const char* kStateFormat = "clearhead-training";
constexpr const char* kStateVersion = "1";
constexpr std::array<std::pair<Parameters::Set, const char*>, 3> kSavedSets = {
    {{Parameters::kWeights, "weights/"},
     {Parameters::kMeans, "means/"},
     {Parameters::kSquares, "squares/"}}};

/// What would be read as part of the new model, if an old one left it behind.
constexpr std::array kModelFileNames = {"model.safetensors",
                                        "model.safetensors.index.json",
                                        "config.json",
                                        "generation_config.json",
                                        "chat_template.jinja",
                                        "tokenizer.json",
                                        "tokenizer_config.json",
                                        "special_tokens_map.json",
                                        "added_tokens.json",
                                        "vocab.json",
                                        "vocab.txt",
                                        "merges.txt",
                                        "source.spm",
                                        "target.spm",
                                        "target_vocab.json",
                                        "modules.json",
                                        "training/loss.svg"};

}  // namespace

RunFolder::RunFolder(std::string path) : path_(std::move(path)) {
  if (path_.empty()) fail(ErrorKind::invalid_argument, "the output folder has no name");
  while (path_.size() > 1 && path_.ends_with('/')) path_.pop_back();
  std::error_code ignored;
  if (fs::exists(path_, ignored) && !is_folder(path_))
    fail(ErrorKind::invalid_argument, "{} exists, and is not a folder", path_);
}

std::string RunFolder::nearest_existing() const {
  fs::path folder = fs::absolute(path_);
  while (!is_folder(folder) && folder.has_relative_path()) folder = folder.parent_path();
  return folder;
}

// A run that was killed as it began leaves only an empty log.
bool RunFolder::is_in_use() const {
  if (!is_folder(path_)) return false;
  return std::ranges::any_of(
      fs::recursive_directory_iterator(path_), [&](const fs::directory_entry& entry) {
        const fs::path inside = entry.path().lexically_relative(path_);
        const bool is_draft =
            inside.string().starts_with("training/state.") && inside.extension() == ".tmp";
        return inside != "training" && !is_draft &&
               !(inside == "training/log.jsonl" && entry.file_size() == 0);
      });
}

void RunFolder::check_overwrite(const std::string& corpus) const {
  const bool holds_model = is_file(state_path()) || is_file(path_ + "/model.safetensors") ||
                           is_file(path_ + "/model.safetensors.index.json");
  for (const char* name : kModelFileNames) {
    const std::string path = path_ + "/" + name;
    std::error_code ignored;
    if (!is_file(path) || (holds_model && !fs::equivalent(path, corpus, ignored))) continue;
    fail(ErrorKind::invalid_argument,
         "{} is in the way, as a model's folder uses that name; move it, or choose another folder",
         path);
  }
}

std::optional<RunState> RunFolder::read_state() const {
  const std::string path = state_path();
  if (!is_file(path)) return std::nullopt;
  (void)open_safetensors(path);
  const Json metadata = read_safetensors_metadata(path);
  if (metadata["format"].string_or("") != kStateFormat)
    fail(ErrorKind::bad_file, "{} is not a training state", path);
  if (metadata["format_version"].as_string() != kStateVersion)
    metadata["format_version"].unsupported("version 1; a newer clearhead wrote this file");
  const auto field = [&](const char* key) { return Json::parse(metadata[key].as_string(), path); };
  return RunState{metadata["settings"].as_string(), metadata["corpus"].as_string(),
                  field("step").as_int(),           read_evaluation(field("evaluation")),
                  field("losses").as_number(),      field("log_bytes").as_uint64()};
}

TensorIndex RunFolder::saved_weights() const {
  const std::string prefix = kSavedSets[0].second;
  TensorIndex weights;
  for (auto& [name, tensor] : open_safetensors(state_path())) {
    if (!name.starts_with(prefix)) continue;
    tensor.name = name.substr(prefix.size());
    weights[tensor.name] = tensor;
  }
  return weights;
}

void RunFolder::read_optimiser(Parameters& parameters) const {
  const TensorIndex tensors = open_safetensors(state_path());
  for (const auto& [set, prefix] : std::span(kSavedSets).subspan(1))
    parameters.read(set, prefix, tensors, state_path());
}

void RunFolder::claim(const RunState& state) {
  make_parent_folders(log_path());
  File& log = log_.emplace(File::append_to(log_path()));
  if (!log.try_lock()) fail(ErrorKind::io, "another run is writing to {}", path_);
  if (state.step > 0) log.truncate(std::min(state.log_bytes, log.size()));
}

// The state comes first. At step 0 it is enough to resume from, as all else is made again.
void RunFolder::begin(const RunState& state, const ModelFiles& files) {
  write_state(state, nullptr);
  log_->truncate();
  for (const char* name : kModelFileNames) fs::remove(fs::path(path_) / name);
  for (const auto& [name, content] : files) write_file(path_ + "/" + name, content);
}

void RunFolder::write_state(const RunState& state, const Parameters* parameters) const {
  SafetensorsWriter::Shapes shapes;
  if (parameters != nullptr) {
    for (const auto& [set, prefix] : kSavedSets) parameters->list(set, prefix, shapes);
  }
  SafetensorsWriter file(state_path(), shapes,
                         {{"format", kStateFormat},
                          {"format_version", kStateVersion},
                          {"settings", state.settings},
                          {"corpus", state.corpus},
                          {"step", std::to_string(state.step)},
                          {"evaluation", evaluation_json(state.evaluation)},
                          {"losses", fmt::format("{}", state.losses)},
                          {"log_bytes", std::to_string(state.log_bytes)}});
  if (parameters != nullptr) {
    for (const auto& [set, prefix] : kSavedSets) parameters->write(set, prefix, file);
  }
  file.commit();
}

void RunFolder::save(RunState state, const Parameters& parameters, int steps) {
  log_->sync();
  state.log_bytes = log_->size();
  if (state.step > 0) write_state(state, &parameters);

  SafetensorsWriter::Shapes shapes;
  parameters.list(Parameters::kWeights, "", shapes);
  SafetensorsWriter model(path_ + "/model.safetensors", shapes, {{"format", "pt"}});
  parameters.write(Parameters::kWeights, "", model);
  model.commit();
  write_file(path_ + "/training/loss.svg", draw_loss_curve(log_path(), steps));
}

}  // namespace clearhead
