#include "cli/files/texts.h"

#include <algorithm>

#include "base/error.h"
#include "base/string_util.h"
#include "cli/common.h"
#include "cli/terminal/terminal.h"
#include "formats/file.h"
#include "formats/records.h"

namespace clearhead::cli {

std::string Chunk::shown(size_t i, int width) const {
  const std::string* text = inputs[i].text();
  return text != nullptr ? clip(printable(*text), width)
                         : fmt::format("{} ids", inputs[i].ids()->size());
}

void TextsFlags::declare(Flags& flags) {
  flags.group("Input");
  flags.add("text", "", texts, "The texts, each in quotes");
  flags.add("--file", "PATH", file, "Read one text a line from a file; - is standard input");
  flags.add("--column", "NAME", column, "The texts' column in a CSV, TSV or JSON Lines file");
  flags.add("--id-column", "NAME", id_column, "Copy this column's row ids into the results");
  flags.add("--ids", "1,2,3", token_ids, "Token ids in place of a text; may be repeated");
  flags.add_table(reading);
  flags.group("Options");
}

std::vector<std::string> TextsFlags::columns() const {
  std::vector<std::string> names;
  for (const auto& name : {column, id_column, pair_column}) {
    if (name) names.push_back(*name);
  }
  return names;
}

void TextsFlags::check() {
  const int sources = (texts.empty() ? 0 : 1) + (file ? 1 : 0) + (token_ids.empty() ? 0 : 1);
  if (sources != 1) {
    throw UsageError(sources == 0 ? "give texts, as arguments or with --file"
                                  : "give only one of texts, --file and --ids");
  }
  if (!columns().empty() && !(file && column)) throw UsageError("columns need --file and --column");
  if (!file || is_file(*file)) stream([&](const Chunk& chunk) { total_ += chunk.inputs.size(); });
}

void TextsFlags::stream(const std::function<void(const Chunk&)>& take) const {
  constexpr size_t kChunkRecords = 256;
  constexpr size_t kChunkBytes = 32768;
  Chunk chunk;
  if (!file) {
    chunk.inputs.assign(texts.begin(), texts.end());
    for (const std::string& ids : token_ids) chunk.inputs.emplace_back(parse_ids(ids));
    return take(chunk);
  }
  const auto records = open_records(*file, reading, columns());
  size_t bytes = 0;
  for (Record record; records->read(record);) {
    bytes += record.fields[0].size();
    chunk.inputs.emplace_back(record.fields[0]);
    if (id_column) chunk.ids.push_back(record.fields[1]);
    if (pair_column) chunk.pairs.push_back(record.fields.back());
    chunk.lines.push_back(record.line);
    if (chunk.inputs.size() < kChunkRecords && bytes < kChunkBytes) continue;
    take(chunk);
    chunk = {.first_row = chunk.first_row + chunk.inputs.size()};
    bytes = 0;
  }
  if (!chunk.inputs.empty()) return take(chunk);
  if (chunk.first_row == 0)
    fail(ErrorKind::invalid_argument, "{} holds no texts", *file == "-" ? "standard input" : *file);
}

void TextsFlags::blame(const Chunk& chunk, const std::function<void(const Chunk&)>& compute) const {
  compute({});  // An error that is no record's fault comes out here.
  for (size_t i = 0; i < chunk.lines.size(); ++i) {
    Chunk one{.inputs = {chunk.inputs[i]}};
    if (pair_column) one.pairs = {chunk.pairs[i]};
    try {
      compute(one);
    } catch (const Error& error) {
      fail(error.kind(), "{}, line {}: {}", file.value_or(""), chunk.lines[i], error.what());
    }
  }
}

void TextsFlags::try_every_record(const Model& model, const Compute& compute) const {
  struct Accepted {};
  const Model checker = model.with_heartbeat([] { throw Accepted(); });
  const auto check = [&](const Chunk& chunk) {
    try {
      compute(checker, chunk);
    } catch (const Accepted&) {
      return;
    }
  };
  stream([&](const Chunk& chunk) {
    try {
      check(chunk);
    } catch (const Error&) {
      blame(chunk, check);
      throw;
    }
  });
}

void TextsFlags::for_each_chunk(const std::string& task, const Model& model, const Compute& compute,
                                const std::function<void(const Chunk&)>& report) const {
  if (file && total_ > 1) try_every_record(model, compute);
  const auto run = [&](const Chunk& chunk) { compute(model, chunk); };
  ProgressBar progress("texts");
  uint64_t blank = 0;
  stream([&](const Chunk& chunk) {
    if (file)
      blank += std::ranges::count_if(
          chunk.inputs, [](const Input& input) { return trim(*input.text()).empty(); });
    try {
      run(chunk);
    } catch (const Error&) {
      blame(chunk, run);
      throw;
    }
    if (stdout_is_terminal()) progress.erase();
    report(chunk);
    if (stdout_is_terminal()) flush();
    progress.callback()({task, chunk.first_row + chunk.inputs.size(), total_});
  });
  progress.erase();
  if (blank > 0)
    note(fmt::format("blank records keep their place in the results, and there {}",
                     blank == 1 ? "is 1" : fmt::format("are {}", blank)));
}

Chunk TextsFlags::read_all() const {
  Chunk all;
  stream([&](const Chunk& chunk) {
    all.inputs.insert(all.inputs.end(), chunk.inputs.begin(), chunk.inputs.end());
    all.ids.insert(all.ids.end(), chunk.ids.begin(), chunk.ids.end());
  });
  return all;
}

void warn_if_texts_cut(uint64_t count, int limit) {
  if (count == 0) return;
  note(fmt::format("cut {} {} to the model's limit of {} tokens", count,
                   count == 1 ? "text" : "texts", limit));
}

}  // namespace clearhead::cli
