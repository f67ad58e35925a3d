#include "cli/files/texts.h"

#include <utility>

#include "api/load.h"
#include "base/error.h"
#include "base/string_util.h"
#include "base/utf8.h"
#include "cli/common.h"
#include "cli/terminal/terminal.h"
#include "formats/file.h"
#include "formats/records.h"

namespace clearhead::cli {
namespace {

/// A stray empty row in a file becomes a result, which the user may not expect.
class BlankRecords {
 public:
  void count(const Chunk& chunk) {
    for (size_t i = 0; i < chunk.lines.size(); ++i) {
      if (!trim(*chunk.inputs[i].text()).empty()) continue;
      if (count_++ == 0) first_line_ = chunk.lines[i];
    }
  }

  void warn() const {
    if (count_ == 0) return;
    note(fmt::format("blank records keep their place in the results, and there {} line {}",
                     count_ == 1 ? "is 1, on" : fmt::format("are {}, from", count_), first_line_));
  }

 private:
  uint64_t count_ = 0;
  uint64_t first_line_ = 0;
};

}  // namespace

std::string Chunk::shown(size_t i, int width) const {
  const std::string* text = inputs[i].text();
  if (text == nullptr) return fmt::format("{} ids", inputs[i].ids()->size());
  std::string_view start = std::string_view(*text).substr(0, 4096);  // It may have megabytes.
  start.remove_suffix(unfinished_utf8_suffix(start));
  return clip(printable(start), width);
}

void TextsFlags::declare(Flags& flags, bool with_ids) {
  flags.group("Input");
  flags.add("text", "", texts, "The texts, each in quotes");
  flags.add("--file", "PATH", file, "Read one text a line from a file; - is standard input");
  flags.add("--column", "NAME", column, "The texts' column in a CSV, TSV or JSON file");
  flags.add("--id-column", "NAME", id_column, "Copy this column's row ids into the results");
  if (with_ids)
    flags.add("--ids", "1,2,3", token_ids, "Token ids in place of a text; may be repeated");
  flags.add_table(reading);
  flags.group("Options");
}

std::vector<Column> TextsFlags::columns() const {
  std::vector<Column> names;
  for (const auto& name : {column, id_column, pair_column}) {
    if (name) names.push_back({*name});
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
  if (file && !is_file(*file)) return;
  stream([&](const Chunk& chunk) {
    total_ += chunk.inputs.size();
    only_ = total_ == 1 ? std::optional(chunk) : std::nullopt;
  });
}

void TextsFlags::stream(const std::function<void(const Chunk&)>& take) const {
  if (only_) return take(*only_);
  constexpr size_t kChunkRecords = 256;
  constexpr size_t kChunkBytes = 32768;
  constexpr size_t kLongTextBytes = size_t{1} << 20U;
  Chunk chunk;
  if (!file) {
    chunk.inputs.assign(texts.begin(), texts.end());
    for (const std::string& ids : token_ids) chunk.inputs.emplace_back(parse_ids(ids));
    return take(chunk);
  }
  const auto records = open_records(*file, reading, columns());
  size_t bytes = 0;
  const auto pass_on = [&] {
    take(chunk);
    chunk = {.first_row = chunk.first_row + chunk.inputs.size()};
    bytes = 0;
  };
  for (Record record; records->read(record);) {
    if (record.fields[0].size() > kLongTextBytes && !chunk.inputs.empty()) pass_on();
    bytes += record.fields[0].size();
    chunk.inputs.emplace_back(std::move(record.fields[0]));
    if (id_column) chunk.ids.push_back(record.fields[1]);
    if (pair_column) chunk.pairs.push_back(record.fields.back());
    chunk.lines.push_back(record.line);
    if (chunk.inputs.size() == kChunkRecords || bytes >= kChunkBytes) pass_on();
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
  const Model checker = stopping_before_layers(model, [] { throw Accepted(); });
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
  BlankRecords blank;
  stream([&](const Chunk& chunk) {
    blank.count(chunk);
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
  blank.warn();
}

Chunk TextsFlags::read_all() const {
  Chunk all;
  BlankRecords blank;
  stream([&](const Chunk& chunk) {
    blank.count(chunk);
    all.inputs.insert(all.inputs.end(), chunk.inputs.begin(), chunk.inputs.end());
    all.ids.insert(all.ids.end(), chunk.ids.begin(), chunk.ids.end());
  });
  blank.warn();
  return all;
}

void warn_if_texts_cut(uint64_t count, int limit) {
  if (count == 0) return;
  note(fmt::format("cut {} {} to the model's limit of {} tokens", count,
                   count == 1 ? "text" : "texts", limit));
}

}  // namespace clearhead::cli
