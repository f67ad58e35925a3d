#include "cli/vector_files.h"

#include <unistd.h>

#include <set>

#include "base/error.h"
#include "formats/json.h"
#include "formats/text_file.h"

namespace clearhead::cli {
namespace {

constexpr int kVectorFormat = 1;

std::string beside(const std::string& path, const char* ending) {
  return path.substr(0, path.size() - (path.ends_with(".npy") ? 4 : 0)) + ending;
}

}  // namespace

VectorFiles::VectorFiles(const std::string& path, size_t width, bool with_rows)
    : path_(path), vectors_(path, width), meta_(beside(path, ".meta.json")) {
  if (with_rows) rows_.emplace(beside(path, ".rows.jsonl"));
}

void VectorFiles::append(const Chunk& chunk, const Embeddings& embeddings) {
  std::string lines;
  uint64_t row = rows();
  for (size_t i = 0; i < chunk.inputs.size(); ++i) {
    lines += fmt::format(R"({{"row":{})", row);
    if (!chunk.ids.empty()) lines += R"(,"id":)" + json_string(chunk.ids[i]);
    if (!embeddings.tokens.empty())
      lines += fmt::format(R"(,"tokens":{})", embeddings.tokens[i].size());
    lines += "}\n";
    row += embeddings.tokens.empty() ? 1 : embeddings.tokens[i].size();
  }
  if (rows_) rows_->write(lines);
  vectors_.append({embeddings.vectors.data(), embeddings.vectors.size()});
}

void VectorFiles::commit(const Model& model) {
  meta_.write(fmt::format(R"({{"format":{},"model":{},"revision":{},"dtype":{}}})"
                          "\n",
                          kVectorFormat, json_string(model.origin().model),
                          json_string(model.origin().revision),
                          json_string(model.runtime().dtype)));
  vectors_.commit();
  unlink(beside(path_, ".rows.jsonl").c_str());  // An earlier run's ids must not label these rows.
  if (rows_) rows_->commit();
  meta_.commit();
}

std::optional<std::string> stored_model(const std::string& path) {
  const std::string meta = beside(path, ".meta.json");
  if (!is_file(meta)) return std::nullopt;
  const Json model = Json::load(meta)["model"];
  return model.is_string() ? std::optional(model.as_string()) : std::nullopt;
}

std::map<uint64_t, std::string> stored_ids(const std::string& path,
                                           const std::vector<Match>& matches) {
  std::map<uint64_t, std::string> ids;
  const std::string rows = beside(path, ".rows.jsonl");
  if (!is_file(rows)) return ids;
  std::set<uint64_t> wanted;
  for (const Match& match : matches) wanted.insert(match.row);
  TextReader text(rows, {});
  for (std::string line; text.read_line(line);) {
    if (!wanted.contains(text.line_number() - 1)) continue;
    const Json record = Json::parse(line, fmt::format("{}, line {}", rows, text.line_number()));
    if (record["id"].is_string() && !record["tokens"].exists())
      ids[record["row"].as_uint64()] = record["id"].as_string();
  }
  return ids;
}

}  // namespace clearhead::cli
