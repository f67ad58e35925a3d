#include "train/run_folder.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/error.h"
#include "base/string_util.h"
#include "formats/model_folder.h"
#include "train/log_lines.h"
#include "train/loss_curve.h"

namespace clearhead {
namespace {

namespace fs = std::filesystem;

constexpr const char* kStateFormat = "clearhead-training";
constexpr const char* kSnapshots = "/training/snapshots";
constexpr std::array<std::pair<Parameters::Set, const char*>, 3> kSavedSets = {
    {{Parameters::kWeights, "weights/"},
     {Parameters::kMeans, "means/"},
     {Parameters::kSquares, "squares/"}}};

void list_tensors(const TensorIndex& tensors, const std::string& prefix,
                  SafetensorsWriter::Shapes& shapes) {
  for (const auto& [name, tensor] : tensors) shapes.emplace_back(prefix + name, tensor.shape);
}

void copy_tensors(const TensorIndex& tensors, const std::string& prefix, SafetensorsWriter& file) {
  constexpr uint64_t kRun = 1 << 22;
  std::vector<float> values;
  for (const auto& [name, tensor] : tensors) {
    for (uint64_t first = 0; first < tensor.elements; first += kRun) {
      values.resize(std::min(kRun, tensor.elements - first));
      tensor.read(first, values.size(), values.data());
      file.write(prefix + name, first, values);
    }
  }
}

void check_done(const std::error_code& error, const std::string& path) {
  if (error) fail(ErrorKind::io, "cannot write {}: {}", path, error.message());
}

void remove_snapshots(const std::string& folder) {
  std::error_code error;
  for (const auto& [step, path] : find_snapshots(folder)) {
    fs::remove_all(path, error);
    check_done(error, path);
  }
  fs::remove(folder + kSnapshots, error);  // If it is empty.
}

/// Where a snapshot is made, so that a reader finds all of it or nothing.
fs::path snapshot_draft(const std::string& folder) { return folder + kSnapshots + "/unfinished"; }

void publish_snapshot(const std::string& folder, int step) {
  const std::string path = fmt::format("{}{}/{}", folder, kSnapshots, step);
  std::error_code error;
  fs::rename(snapshot_draft(folder), path, error);
  check_done(error, path);
}

[[noreturn]] void refuse_in_the_way(const std::string& path) {
  fail(ErrorKind::invalid_argument,
       "{} is in the way, as a model's folder uses that name; move it, or choose another folder",
       path);
}

}  // namespace

std::vector<std::pair<int, std::string>> find_snapshots(const std::string& folder) {
  std::vector<std::pair<int, std::string>> found;
  if (!is_folder(folder + kSnapshots)) return found;
  for (const fs::path& path : folder_entries(folder + kSnapshots)) {
    const std::optional<long long> step = parse_integer(path.filename().string());
    if (step && *step >= 0 && *step <= Json::kIntMax) found.emplace_back(*step, path);
  }
  std::ranges::sort(found);
  return found;
}

RunFolder::RunFolder(std::string path, bool writes) : path_(std::move(path)) {
  if (path_.empty()) fail(ErrorKind::invalid_argument, "the output folder has no name");
  while (path_.size() > 1 && path_.ends_with('/')) path_.pop_back();
  std::error_code ignored;
  if (fs::exists(path_, ignored) && !is_folder(path_))
    fail(ErrorKind::invalid_argument, "{} exists, and is not a folder", path_);
  if (writes && is_folder(path_)) claim();
}

void RunFolder::claim() {
  const std::vector<std::string> paths = model_folder_paths(path_);
  make_parent_folders(paths[0]);
  // Resuming reads these files, and replaces them.
  const InputLog rewritten(InputLog::Outer::hidden);
  claim_.emplace(paths[0], paths);
  Replacement::finish(paths);
}

bool RunFolder::holds_model() const {
  return is_file(state_path()) || is_file(path_ + "/model.safetensors") ||
         is_file(path_ + "/model.safetensors.index.json") ||
         is_file(path_ + "/adapter_model.safetensors");
}

std::string RunFolder::destination(const std::string& path) const {
  return replacement_ ? replacement_->draft(path) : path;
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
        return inside != "training" && !OutputClaim::is_scratch(inside.filename()) &&
               !(inside == "training/log.jsonl" && entry.file_size() == 0);
      });
}

void RunFolder::check_overwrite() const {
  for (const auto& [step, folder] : find_snapshots(path_)) {
    const std::vector<std::string> own = model_folder_paths(folder);
    for (const fs::path& path : folder_entries(folder)) {
      InputLog::protect(path);
      if (std::ranges::count(own, path.string()) == 0 || !holds_model()) refuse_in_the_way(folder);
    }
  }
  for (const std::string& path : model_folder_paths(path_)) {
    InputLog::protect(path);
    if (is_file(path) && !holds_model() && path != log_path()) refuse_in_the_way(path);
  }
}

std::optional<RunState> RunFolder::read_state() const {
  const std::string path = state_path();
  if (!is_file(path)) return std::nullopt;
  (void)open_safetensors(path);
  const Json metadata = read_safetensors_metadata(path);
  if (metadata["format"].string_or("") != kStateFormat)
    fail(ErrorKind::bad_file, "{} is not a training state", path);
  if (const Json version = metadata["format_version"];
      version.as_string() != "1" && version.as_string() != "2")
    version.unsupported("versions 1 and 2; a newer clearhead wrote this file");
  const auto field = [&](const char* key) { return Json::parse(metadata[key].as_string(), path); };
  return RunState{metadata["settings"].as_string(), metadata["corpus"].as_string(),
                  field("step").as_int(),           read_evaluation(field("evaluation")),
                  field("losses").as_number(),      field("log_bytes").as_uint64(),
                  metadata["base"].string_or(""),   metadata["base_checksum"].string_or("")};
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

void RunFolder::read_optimiser(Parameters& parameters, bool with_weights) const {
  const TensorIndex tensors = open_safetensors(state_path());
  for (const auto& [set, prefix] : std::span(kSavedSets).subspan(with_weights ? 0 : 1))
    parameters.read(set, prefix, tensors, state_path());
}

void RunFolder::begin(const RunState& state, const ModelFiles& files) {
  const bool appeared = !claim_;
  if (appeared) claim();
  if (appeared && is_in_use()) fail(ErrorKind::io, "another run has just written to {}", path_);
  if (state.step == 0 && holds_model()) replacement_.emplace(model_folder_paths(path_));
  make_parent_folders(destination(log_path()));
  File& log = log_.emplace(File::append_to(destination(log_path())));
  log.truncate(std::min(state.log_bytes, log.size()));
  if (state.step > 0) return;
  if (!replacement_) remove_snapshots(path_);
  // The state comes first. At step 0 it is enough to resume from, as all else is made again.
  write_state(state, nullptr, {});
  for (const auto& [name, content] : files) write_file(destination(path_ + "/" + name), content);
}

void RunFolder::write_state(const RunState& state, const Parameters* parameters,
                            const TensorIndex& unused) const {
  SafetensorsWriter::Shapes shapes;
  if (parameters != nullptr) {
    for (const auto& [set, prefix] : kSavedSets) parameters->list(set, prefix, shapes);
  }
  list_tensors(unused, kSavedSets[0].second, shapes);
  SafetensorsWriter::Metadata metadata = {{"format", kStateFormat},
                                          {"format_version", state.is_of_first_format ? "1" : "2"},
                                          {"settings", state.settings},
                                          {"corpus", state.corpus},
                                          {"step", std::to_string(state.step)},
                                          {"evaluation", evaluation_json(state.evaluation)},
                                          {"losses", fmt::format("{}", state.losses)},
                                          {"log_bytes", std::to_string(state.log_bytes)}};
  if (!state.base.empty())
    metadata.insert({{"base", state.base}, {"base_checksum", state.base_checksum}});
  SafetensorsWriter file(destination(state_path()), shapes, metadata);
  if (parameters != nullptr) {
    for (const auto& [set, prefix] : kSavedSets) parameters->write(set, prefix, file);
  }
  copy_tensors(unused, kSavedSets[0].second, file);
  file.commit();
}

void RunFolder::save(RunState state, const Parameters& parameters, const TensorIndex& unused,
                     const SavedWeights& weights, int steps) {
  log_->sync();
  state.log_bytes = log_->size();
  if (state.step > 0) write_state(state, &parameters, unused);

  SafetensorsWriter::Shapes shapes;
  if (weights.learned != nullptr) weights.learned->list(Parameters::kWeights, "", shapes);
  list_tensors(weights.others, "", shapes);
  SafetensorsWriter model(destination(path_ + "/" + weights.file_name), shapes, {{"format", "pt"}});
  if (weights.learned != nullptr) weights.learned->write(Parameters::kWeights, "", model);
  copy_tensors(weights.others, "", model);
  model.commit();
  write_file(destination(path_ + "/training/loss.svg"),
             draw_loss_curve(destination(log_path()), steps));
  if (!replacement_ || (state.step == 0 && steps > 0)) return;
  remove_snapshots(path_);  // They are the old run's.
  replacement_->commit();
  replacement_.reset();
  if (std::exchange(first_snapshot_waits_, false)) publish_snapshot(path_, 0);
}

void RunFolder::keep_snapshot(int step) {
  if (!replacement_ && is_folder(fmt::format("{}{}/{}", path_, kSnapshots, step))) return;
  const fs::path draft = snapshot_draft(path_);
  std::error_code error;
  fs::remove_all(draft, error);
  make_parent_folders(draft / "config.json");
  for (const fs::path file : model_folder_paths(path_)) {
    if (file.parent_path() != path_ || !is_file(destination(file))) continue;
    fs::copy_file(destination(file), draft / file.filename(), error);
    check_done(error, draft);
  }
  first_snapshot_waits_ = replacement_.has_value();
  if (!first_snapshot_waits_) publish_snapshot(path_, step);
}

}  // namespace clearhead
