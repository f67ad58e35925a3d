#include "cli/files/vector_files.h"

#include <fmt/ranges.h>
#include <zlib.h>

#include <set>

#include "base/error.h"
#include "cli/terminal/terminal.h"
#include "formats/file.h"
#include "formats/json_writer.h"
#include "formats/text_file.h"

namespace clearhead::cli {

void TextsChecksum::add(const Chunk& chunk) {
  for (const Input& input : chunk.inputs) {
    const std::string* text = input.text();
    const std::string head = text != nullptr ? fmt::format("{}:", text->size())
                                             : fmt::format("[{}]", fmt::join(*input.ids(), ","));
    for (const std::string* part : {&head, text}) {
      if (part != nullptr)
        crc_ = crc32(crc_, reinterpret_cast<const Bytef*>(part->data()),
                     static_cast<uInt>(part->size()));
    }
  }
}

std::string TextsChecksum::text() const { return fmt::format("{:08x}", crc_); }

VectorFiles::VectorFiles(const std::string& path) : paths_(path), claim_(path, paths_.all()) {
  Replacement::finish(paths_.all());
}

void VectorFiles::open(size_t width, bool with_rows) {
  claim_.protect_inputs();
  // An earlier run's ids must not label these vectors. Any other file of that name stays.
  const InputLog replaced(InputLog::Outer::hidden);
  std::vector<std::string> paths = paths_.all();
  const Json had_rows = read_vector_meta(paths_)["has_rows"];
  if (!with_rows && !had_rows.truthy()) paths.pop_back();
  if (!is_file(paths_.vectors) && !had_rows.exists()) {
    for (const std::string& path : paths) {
      if (!is_file(path)) continue;
      fail(ErrorKind::invalid_argument,
           "{} would be replaced, as it goes with {}; move it, or choose another name", path,
           paths_.vectors);
    }
  }
  const Replacement& replacement = replacement_.emplace(paths);
  vectors_.emplace(replacement.draft(paths_.vectors), width);
  if (with_rows) rows_.emplace(replacement.draft(paths_.rows));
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
  vectors_.value().append({embeddings.vectors.data(), embeddings.vectors.size()});
  checksum_.add(chunk);
}

void VectorFiles::commit(const Model& model, const EmbedOptions& options) {
  std::string meta;
  JsonWriter json([&](std::string_view piece) { meta += piece; });
  json.field("format", kVectorFormat);
  json.field("model", lasting_name(model.origin()));
  json.field("revision", model.origin().revision);
  if (!model.origin().base.empty()) json.field("base", model.origin().base);
  json.field("dtype", model.runtime().dtype);
  json.field("layer", layer_name(options));
  json.field("tokens", options.tokens);
  json.field("prompt_name", options.prompt_name);
  json.field("prompt", options.prompt);
  json.field("has_rows", rows_.has_value());
  json.field("texts_crc32", checksum_.text());
  json.finish();
  write_file(replacement_.value().draft(paths_.meta), meta);
  vectors_.value().commit();
  if (rows_) rows_->commit();
  claim_.protect_inputs();
  replacement_.value().commit();
}

void require_same_texts(const std::string& path, const TextsFlags& input,
                        const TextsChecksum& checksum, uint64_t rows) {
  if (const uint64_t stored = open_npy(path).shape[0]; stored != rows) {
    fail(ErrorKind::invalid_argument, "{} holds {} vectors, but there are {} texts", path, stored,
         rows);
  }
  const Json stored = read_vector_meta(VectorPaths(path))["texts_crc32"];
  if (!stored.present()) {
    note(fmt::format(
        "{} does not say which texts it was made from; they must be these, in this order", path));
  } else if (stored.as_string() != checksum.text()) {
    fail(ErrorKind::invalid_argument,
         "{} is not what {} was made from: its texts or their order differ; give that file, or "
         "embed this one",
         input.file.value_or("this list of texts"), path);
  }
}

std::optional<std::string> stored_model(const std::string& path) {
  const Json model = read_vector_meta(VectorPaths(path))["model"];
  return model.is_string() ? std::optional(model.as_string()) : std::nullopt;
}

std::map<uint64_t, std::string> stored_ids(const std::string& path,
                                           const std::vector<Match>& matches) {
  std::map<uint64_t, std::string> ids;
  const std::string rows = VectorPaths(path).rows;
  if (!is_file(rows) || !read_vector_meta(VectorPaths(path))["has_rows"].bool_or(true)) return ids;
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
