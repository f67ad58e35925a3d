#include "cli/files/vector_files.h"

#include <unistd.h>

#include <filesystem>
#include <set>

#include "base/error.h"
#include "cli/terminal/terminal.h"
#include "formats/json.h"
#include "formats/text_file.h"

namespace clearhead::cli {
namespace {

constexpr int kVectorFormat = 1;

std::string beside(const std::string& path, const char* ending) {
  return path.substr(0, path.size() - (path.ends_with(".npy") ? 4 : 0)) + ending;
}

/// A folder is named in full, so that it is the same from anywhere.
std::string lasting_name(const Origin& origin) {
  return origin.revision.empty() ? std::filesystem::weakly_canonical(origin.folder).string()
                                 : origin.model;
}

std::string layer_name(const EmbedOptions& options) {
  if (!options.layer) return "top";
  const std::optional<int> block = options.layer->block();
  return block ? std::to_string(*block) : "embed";
}

Json read_meta(const std::string& path) {
  const std::string meta = beside(path, ".meta.json");
  return is_file(meta) ? Json::load(meta) : Json::empty(meta);
}

}  // namespace

void VectorFiles::protect(const std::string& path, const std::string& input) {
  for (const char* ending : {".npy", ".meta.json", ".rows.jsonl"}) {
    std::error_code absent;
    if (!std::filesystem::equivalent(beside(path, ending), input, absent)) continue;
    throw UsageError(
        fmt::format("-o {} would replace the input, {}; choose another name", path, input));
  }
}

VectorFiles::VectorFiles(const std::string& path, size_t width, bool with_rows)
    : path_(path),
      vectors_(path, width),
      meta_(beside(path, ".meta.json")),
      stale_rows_(read_meta(path)["has_rows"].truthy()) {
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

void VectorFiles::commit(const Model& model, const EmbedOptions& options) {
  meta_.write(fmt::format(
      R"({{"format":{},"model":{},"revision":{},"dtype":{},"layer":"{}","tokens":{},"prompt_name":{},"prompt":{},"has_rows":{}}})"
      "\n",
      kVectorFormat, json_string(lasting_name(model.origin())),
      json_string(model.origin().revision), json_string(model.runtime().dtype), layer_name(options),
      options.tokens, json_string(options.prompt_name),
      options.prompt ? json_string(*options.prompt) : "null", rows_.has_value()));
  vectors_.commit();
  if (stale_rows_) unlink(beside(path_, ".rows.jsonl").c_str());
  if (rows_) rows_->commit();
  meta_.commit();
}

void check_stored(const std::string& path, const Model& model, const EmbedOptions& options) {
  const Json meta = read_meta(path);
  if (!meta["format"].present()) return;
  if (meta["tokens"].truthy()) {
    fail(ErrorKind::invalid_argument,
         "{} holds a vector for each token, but a search needs one for each text; embed again "
         "without --tokens",
         path);
  }
  if (const std::string layer = meta["layer"].string_or("top"); layer != layer_name(options)) {
    fail(ErrorKind::invalid_argument, "{} was made {} --layer{}, and the query must be too", path,
         layer == "top" ? "without" : "with", layer == "top" ? "" : " " + layer);
  }
  const auto both = [](const std::string& name, const std::string& revision) {
    return revision.empty() ? name : name + "@" + revision;
  };
  const std::string maker = both(meta["model"].string_or(""), meta["revision"].string_or(""));
  const std::string reader = both(lasting_name(model.origin()), model.origin().revision);
  if (maker != reader)
    note(fmt::format("{} was made with {}, not {}; their vectors may not match", path, maker,
                     reader));
}

std::optional<std::string> stored_model(const std::string& path) {
  const Json model = read_meta(path)["model"];
  return model.is_string() ? std::optional(model.as_string()) : std::nullopt;
}

std::map<uint64_t, std::string> stored_ids(const std::string& path,
                                           const std::vector<Match>& matches) {
  std::map<uint64_t, std::string> ids;
  const std::string rows = beside(path, ".rows.jsonl");
  if (!is_file(rows) || !read_meta(path)["has_rows"].bool_or(true)) return ids;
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
