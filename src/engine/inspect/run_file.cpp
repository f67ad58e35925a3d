#include "inspect/run_file.h"

#include <fmt/ranges.h>

#include <utility>

#include "base/error.h"
#include "base/string_util.h"
#include "base/system.h"
#include "formats/json.h"
#include "formats/safetensors.h"

namespace clearhead {
namespace {

constexpr std::string_view kRunFormat = "clearhead-run";
constexpr std::string_view kRunVersion = "1";

/// A batch's tensors are "0/logits", "1/logits" and so on.
std::string run_prefix(size_t run, size_t runs) { return runs == 1 ? "" : fmt::format("{}/", run); }

std::string json_list(const std::vector<int>& numbers) {
  return fmt::format("[{}]", fmt::join(numbers, ","));
}

std::string json_list(std::vector<std::string> texts) {
  for (std::string& text : texts) text = json_string(text);
  return "[" + join(texts, ",") + "]";
}

/// Metadata values must be strings, so lists are JSON inside them.
SafetensorsWriter::Metadata describe_runs(const std::string& path, const std::vector<Run>& runs) {
  if (runs.empty()) fail(ErrorKind::invalid_argument, "there is no run to save in {}", path);
  SafetensorsWriter::Metadata members;
  const auto put = [&](const std::string& key, std::string_view value) { members[key] = value; };
  put("format", kRunFormat);
  put("format_version", kRunVersion);
  put("model", runs[0].origin.model);
  put("revision", runs[0].origin.revision);
  if (!runs[0].origin.base.empty()) put("base", runs[0].origin.base);
  put("dtype", runs[0].dtype);
  put("runs", std::to_string(runs.size()));
  for (size_t i = 0; i < runs.size(); ++i) {
    const Run& run = runs[i];
    const std::string prefix = run_prefix(i, runs.size());
    std::vector<std::string> parts;
    for (const auto& [name, where] : run.parts) {
      parts.push_back(
          fmt::format(R"({}:{{"heads":{},"positions":{}{}}})", json_string(name),
                      json_list(where.heads), json_list(where.positions),
                      where.indices.empty() ? "" : R"(,"indices":)" + json_list(where.indices)));
    }
    put(prefix + "ids", json_list(run.ids));
    put(prefix + "tokens", json_list(run.tokens));
    put(prefix + "source_ids", json_list(run.source_ids));
    put(prefix + "source_tokens", json_list(run.source_tokens));
    put(prefix + "dropped", std::to_string(run.dropped));
    put(prefix + "parts", "{" + join(parts, ",") + "}");
  }
  return members;
}

SafetensorsWriter::Shapes list_arrays(const std::vector<RunFile::Shapes>& shapes) {
  SafetensorsWriter::Shapes all;
  for (size_t i = 0; i < shapes.size(); ++i) {
    for (const auto& [name, shape] : shapes[i])
      all.push_back({run_prefix(i, shapes.size()) + name, {shape.begin(), shape.end()}});
  }
  return all;
}

Run read_run(const Json& metadata, const std::string& prefix, const TensorIndex& tensors) {
  const auto field = [&](const char* key) {
    return Json::parse(metadata[prefix + key].as_string(), metadata.source());
  };
  const auto texts = [&](const char* key) {
    std::vector<std::string> list;
    for (const Json& item : field(key).items()) list.push_back(item.as_string());
    return list;
  };
  Run run{.ids = field("ids").as_ints(),
          .tokens = texts("tokens"),
          .dropped = field("dropped").as_int(),
          .source_ids = field("source_ids").as_ints(),
          .source_tokens = texts("source_tokens"),
          .origin = {.model = metadata["model"].as_string(),
                     .revision = metadata["revision"].as_string(),
                     .folder = "",
                     .base = metadata["base"].string_or("")},
          .dtype = metadata["dtype"].as_string()};
  field("parts").for_each_member([&](const std::string& name, const Json& where) {
    run.parts[name] = {where["heads"].as_ints(), where["positions"].as_ints(),
                       where["indices"].as_ints()};
  });
  for (auto entry = tensors.lower_bound(prefix);
       entry != tensors.end() && entry->first.starts_with(prefix); ++entry) {
    const StoredTensor& tensor = entry->second;
    const std::string name = entry->first.substr(prefix.size());
    tensor.require_floats();
    Array& array = name == "logits" ? run.logits : run.kept[name];
    array = Array(std::vector<size_t>(tensor.shape.begin(), tensor.shape.end()));
    tensor.read(0, array.size(), array.data());
  }
  return run;
}

}  // namespace

RunFile::RunFile(const std::string& path, const std::vector<Run>& runs,
                 const std::vector<Shapes>& shapes)
    : file_(path, list_arrays(shapes), describe_runs(path, runs)), runs_(runs.size()) {}

Sink RunFile::sink(size_t run, const std::string& name) {
  return [this, key = run_prefix(run, runs_) + name](size_t offset, int rows, int cols,
                                                     FunctionRef<void(Tensor)> fill) {
    staged_.assign(static_cast<size_t>(rows) * cols, 0);
    fill(Tensor::dense(staged_.data(), rows, cols));
    file_.write(key, offset, staged_);
  };
}

std::vector<Run> load_runs(const std::string& path) {
  const TensorIndex tensors = open_safetensors(path);
  const Json metadata = read_safetensors_metadata(path);
  if (metadata["format"].string_or("") != kRunFormat)
    fail(ErrorKind::bad_file, "{} is not a run that clearhead saved", path);
  if (metadata["format_version"].as_string() != kRunVersion)
    metadata["format_version"].unsupported("version 1; a newer clearhead wrote this file");
  double floats = 0;
  for (const auto& entry : tensors) floats += static_cast<double>(entry.second.elements);
  require_memory(sizeof(float) * floats, path, "read single arrays with the safetensors library");

  const auto count = static_cast<size_t>(Json::parse(metadata["runs"].as_string(), path).as_int(1));
  std::vector<Run> runs;
  while (runs.size() < count)
    runs.push_back(read_run(metadata, run_prefix(runs.size(), count), tensors));
  return runs;
}

}  // namespace clearhead
