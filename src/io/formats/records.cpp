#include "formats/records.h"

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "base/string_util.h"
#include "formats/csv.h"
#include "formats/json.h"

namespace clearhead {
namespace {

using Names = std::vector<std::string>;

/// The exact name, or else the same but for letter case and the spaces around it.
std::optional<size_t> find_column(const Names& names, const std::string& wanted,
                                  const std::string& place) {
  const auto loosely = [](const std::string& name) { return ascii_lower(trim(name)); };
  for (const bool exact : {true, false}) {
    const auto fits = [&](const std::string& name) {
      return exact ? name == wanted : loosely(name) == loosely(wanted);
    };
    if (std::ranges::count_if(names, fits) > 1) {
      fail(ErrorKind::bad_file, "{} has two columns named {}", place, quote(wanted));
    }
    if (const auto found = std::ranges::find_if(names, fits); found != names.end())
      return found - names.begin();
  }
  return std::nullopt;
}

[[noreturn]] void fail_no_column(const Names& names, const std::string& wanted,
                                 const std::string& place) {
  Names shown(std::min<size_t>(names.size(), 20));
  for (size_t i = 0; i < shown.size(); ++i) shown[i] = quote(names[i]);
  fail(ErrorKind::bad_file, "{} has no column {}; it has {}", place, quote(wanted),
       shown.empty() ? "none" : join(shown, ", "));
}

bool holds_number(const std::string& line, const std::string& number) {
  for (size_t at = line.find(number); at != std::string::npos; at = line.find(number, at + 1)) {
    if (std::string_view(",} \t").find(line[at + number.size()]) != std::string_view::npos)
      return true;
  }
  return false;
}

class LineRecords final : public RecordReader {
 public:
  explicit LineRecords(TextReader text) : text_(std::move(text)) {}

  bool read(Record& record) override {
    record.fields.resize(1);
    if (!text_.read_line(record.fields[0])) return false;
    record.line = text_.line_number();
    return true;
  }

 private:
  TextReader text_;
};

class JsonRecords final : public RecordReader {
 public:
  JsonRecords(TextReader text, Names columns)
      : text_(std::move(text)), columns_(std::move(columns)) {}

  bool read(Record& record) override {
    std::string line;
    if (!text_.read_line(line)) return false;
    record = {Names(columns_.size()), text_.line_number()};
    if (trim(line).empty()) return true;

    const std::string place = fmt::format("{}, line {}", text_.path(), record.line);
    const Json object = Json::parse(line, place);
    if (!object.is_object())
      fail(ErrorKind::bad_file, "{}: JSON Lines has one object on each line", place);
    if (object.has_duplicate_keys()) fail(ErrorKind::bad_file, "{} has a key twice", place);
    Names keys;
    object.for_each_member([&](const std::string& key, const Json&) { keys.push_back(key); });
    for (size_t i = 0; i < columns_.size(); ++i) {
      const std::optional<size_t> key = find_column(keys, columns_[i], place);
      if (!key) fail_no_column(keys, columns_[i], place);
      const Json value = object[keys[*key]];
      if (value.is_array() || value.is_object()) value.reject("a text is expected");
      if (value.present()) record.fields[i] = value.is_string() ? value.as_string() : value.dump();
      if (value.is_number() && !holds_number(line, record.fields[i])) {
        fail(ErrorKind::bad_file, "{}: the number in {} would become {}; put it in quotes", place,
             quote(columns_[i]), record.fields[i]);
      }
    }
    return true;
  }

 private:
  TextReader text_;
  Names columns_;
};

class TableRecords final : public RecordReader {
 public:
  TableRecords(TextReader text, const Names& columns) : table_(std::move(text)) {
    const Names header = read_header(columns[0]);
    for (const std::string& column : columns) {
      const std::optional<size_t> index = find_column(header, column, table_.path());
      if (!index) fail_no_column(header, column, table_.path());
      indices_.push_back(*index);
    }
    width_ = header.size();
    if (width_ == 1) table_.stop_splitting();
  }

  bool read(Record& record) override {
    if (!table_.read_row(cells_)) return false;
    record = {Names(indices_.size()), table_.line_number()};
    if (is_blank(cells_)) return true;
    if (cells_.size() != width_) {
      fail(ErrorKind::bad_file,
           "{}, line {} has {} cells, but the header has {}; a text that holds {} or a line break "
           "needs quotes",
           table_.path(), record.line, cells_.size(), width_,
           table_.delimiter() == '\t' ? "a tab" : quote(std::string(1, table_.delimiter())));
    }
    if (table_.delimiter() == '\t') refuse_swallowed_rows();
    for (size_t i = 0; i < indices_.size(); ++i) record.fields[i] = cells_[indices_[i]];
    return true;
  }

 private:
  /// Many TSV files never quote, so two stray quotes can make one cell of all the rows between
  /// them.
  void refuse_swallowed_rows() const {
    for (const std::string& cell : cells_) {
      const size_t line_end = cell.find('\n');
      if (line_end == std::string::npos || cell.find('\t', line_end) == std::string::npos) continue;
      fail(ErrorKind::bad_file,
           "{}: the quote on line {} opens a cell that seems to hold later rows; quote that text "
           "properly, or save the file as CSV",
           table_.path(), table_.line_number());
    }
  }

  /// The first row that names the column, as shorter title rows may stand above it. Failing that,
  /// the row that looks most like a header, for the message.
  Names read_header(const std::string& column) {
    constexpr int kTitleRows = 10;
    const auto filled = [](const Names& cells) {
      return std::ranges::count_if(cells,
                                   [](const std::string& cell) { return !trim(cell).empty(); });
    };
    Names widest;
    for (int row = 0; row < kTitleRows && table_.read_row(cells_); ++row) {
      const bool wider = filled(cells_) > filled(widest);
      if (wider && find_column(cells_, column, table_.path())) return cells_;
      if (wider) widest = cells_;
    }
    return widest;
  }

  CsvReader table_;
  std::vector<size_t> indices_;
  size_t width_ = 0;
  Names cells_;
};

}  // namespace

std::unique_ptr<RecordReader> open_records(const std::string& path, const TextOptions& options,
                                           const Names& columns) {
  return open_records(TextReader(path, options), columns);
}

std::unique_ptr<RecordReader> open_records(TextReader text, const Names& columns) {
  const std::string path = text.path();
  const bool named_json = has_extension(path, {".jsonl", ".ndjson", ".json"});
  const bool named_table = has_extension(path, {".csv", ".tsv"});
  if (columns.empty()) {
    if (!named_json && !named_table) return std::make_unique<LineRecords>(std::move(text));
    fail(ErrorKind::invalid_argument,
         "{} is a table, whose first line is {}; name the texts with `column`, or pipe it to "
         "`file=-` to read whole lines",
         path, quote(split(text.peek(), '\n')[0]));
  }
  if (named_json || (!named_table && trim(text.peek()).starts_with('{'))) {
    return std::make_unique<JsonRecords>(std::move(text), columns);
  }
  return std::make_unique<TableRecords>(std::move(text), columns);
}

}  // namespace clearhead
