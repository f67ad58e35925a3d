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
    while (cells_.size() > width_ && trim(cells_.back()).empty()) cells_.pop_back();
    if (cells_.size() > width_ || cells_.size() <= std::ranges::max(indices_)) {
      fail(ErrorKind::bad_file,
           "{}, line {} has {} cells, but the header has {}; a text that holds {} or a line break "
           "needs quotes",
           table_.path(), record.line, cells_.size(), width_,
           table_.delimiter() == '\t' ? "a tab" : quote(std::string(1, table_.delimiter())));
    }
    for (size_t i = 0; i < indices_.size(); ++i) record.fields[i] = cells_[indices_[i]];
    return true;
  }

 private:
  /// The first row that names the column, as a title may stand above it. Failing that, the row that
  /// looks most like a header, for the message.
  Names read_header(const std::string& column) {
    constexpr int kTitleRows = 10;
    Names widest;
    for (int row = 0; row < kTitleRows && table_.read_row(cells_); ++row) {
      if (find_column(cells_, column, table_.path())) return cells_;
      if (cells_.size() > widest.size() && !is_blank(cells_)) widest = cells_;
    }
    return widest;
  }

  CsvReader table_;
  std::vector<size_t> indices_;
  size_t width_ = 0;
  Names cells_;
};

bool has_extension(const std::string& path, std::initializer_list<std::string_view> extensions) {
  return std::ranges::any_of(
      extensions, [&](std::string_view ending) { return ascii_lower(path).ends_with(ending); });
}

}  // namespace

std::unique_ptr<RecordReader> open_records(const std::string& path, const TextOptions& options,
                                           const Names& columns) {
  TextReader text(path, options);
  const bool named_json = has_extension(path, {".jsonl", ".ndjson", ".json"});
  const bool named_table = has_extension(path, {".csv", ".tsv"});
  if (columns.empty()) {
    if (!named_json && !named_table) return std::make_unique<LineRecords>(std::move(text));
    fail(ErrorKind::invalid_argument,
         "{} is a table, whose first line is {}; name the texts with --column, or pipe it to "
         "--file - to read whole lines",
         path, quote(split(text.peek(), '\n')[0]));
  }
  if (named_json || (!named_table && trim(text.peek()).starts_with('{'))) {
    return std::make_unique<JsonRecords>(std::move(text), columns);
  }
  return std::make_unique<TableRecords>(std::move(text), columns);
}

}  // namespace clearhead
