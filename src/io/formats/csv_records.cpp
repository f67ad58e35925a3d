// Rows to records, with a refusal for each way in which a row can be misread.
#include "formats/csv_records.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "base/string_util.h"
#include "formats/csv_header.h"

namespace clearhead {
namespace {

constexpr std::string_view kDigits = "0123456789";

bool starts_with_any(std::string_view text, std::string_view characters) {
  return !text.empty() && characters.find(text[0]) != std::string_view::npos;
}

/// In a table of one column, a bare comma is text. Beside a cell in quotes, it is a delimiter.
bool has_quoted_neighbour(std::string_view line) {
  const size_t open = line.find('"');
  const size_t close = open == line.npos ? open : line.find('"', open + 1);
  if (close == line.npos) return false;
  if (open > 0) return starts_with_any(line.substr(open - 1), kDelimiters) && line.ends_with('"');
  const std::string_view rest = line.substr(close + 1);
  if (rest.starts_with(" \"")) return true;  // R's write.table.
  return starts_with_any(rest, kDelimiters) &&
         (!rest.substr(1).starts_with(' ') || rest.substr(1).starts_with(" \""));
}

/// Whether every row starts as "12,late" does. "1,000 came" and "1, then 2" could be texts.
bool are_numbered(const std::vector<CsvRow>& rows) {
  bool certain = false;
  for (const CsvRow& row : rows) {
    if (is_blank(row.cells)) continue;
    const std::string_view line = row.cells[0];
    const size_t end = line.find_first_not_of(kDigits);
    if (row.quoted || end == 0 || end == line.npos) return false;
    if (!starts_with_any(line.substr(end), kDelimiters)) return false;
    certain = certain || !starts_with_any(line.substr(end + 1), " 0123456789");
  }
  return certain;
}

/// A line's width between tabs, and whether its first cell is empty, a number or a text.
auto outline(std::string_view line) {
  const std::string_view first = line.substr(0, line.find('\t'));
  return std::tuple(static_cast<size_t>(std::ranges::count(line, '\t')) + 1, first.empty(),
                    first.find_first_not_of(kDigits) == first.npos);
}

class CsvRecords final : public RecordReader {
 public:
  CsvRecords(CsvReader csv, const std::vector<Column>& columns) : csv_(std::move(csv)) {
    names_ = read_header(csv_, columns[0].name);
    for (const Column& column : columns)
      indices_.push_back(find_column(names_, column, csv_.path()));
    width_ = names_.size();
    survey();
  }

  explicit CsvRecords(CsvReader csv) : csv_(std::move(csv)), indices_{0, 1}, width_(2) {
    if (!csv_.is_declared()) csv_.use({'\t', csv_.dialect().quoting});
    survey();
  }

  bool read(Record& record) override {
    if (!csv_.read_row(row_)) return false;
    record.fields.assign(indices_.size(), "");
    record.line = row_.line;
    while (names_.empty() && row_.cells.size() > width_ && row_.cells.back().empty())
      row_.cells.pop_back();  // With no header, a tab at the end of a line starts no column.
    if (row_.cells.size() != width_) {
      if (is_blank(row_.cells)) return true;
      refuse_width();
    }
    if (csv_.dialect().delimiter == Dialect::kNone && csv_.dialect().quoting && !row_.quoted &&
        has_quoted_neighbour(row_.cells[0]))
      refuse_row_names(row_.line);
    if (seems_several_rows()) {
      fail(ErrorKind::bad_file,
           "{}: the quote on line {} opens a cell that seems to hold later rows; if the file's "
           "quote marks are plain text, give `quoting=false`, and if it is one cell, "
           "`quoting=true`",
           csv_.path(), row_.line);
    }
    for (size_t i = 0; i < indices_.size(); ++i) {
      const std::optional<size_t> index = indices_[i];
      if (!index) continue;
      std::string& cell = row_.cells[*index];
      record.fields[i] = std::ranges::count(indices_, index) > 1 ? cell : std::exchange(cell, {});
    }
    return true;
  }

 private:
  void survey() {
    const Dialect dialect = csv_.dialect();
    if (dialect.delimiter == Dialect::kNone) {
      const std::vector<CsvRow> rows = csv_.preview(dialect);
      if (are_numbered(rows)) refuse_row_names(rows[0].line);
    }
    needs_quoting_ = std::ranges::any_of(
        csv_.preview({dialect.delimiter, false}),
        [&](const CsvRow& row) { return row.cells.size() != width_ && !is_blank(row.cells); });
  }

  /// Many TSV files never quote, so two stray quotes can make one cell of all the rows between
  /// them. A true cell of several lines shows in lines that could not be rows, in doubled quotes,
  /// or in line ends that differ from its row's, as Python and Excel write them.
  [[nodiscard]] bool seems_several_rows() const {
    const std::vector<CsvReader::Line>& lines = csv_.lines();
    if (lines.size() == 1 || width_ == 1 || csv_.dialect().delimiter != '\t') return false;
    if (csv_.options().quoting.has_value()) return false;
    const auto first = outline(lines[0].text);
    if (std::get<0>(first) != width_) return false;
    if (lines.back().ended_in_return && !lines[0].ended_in_return) return false;
    size_t filled = 0;
    size_t alike = 0;
    bool doubled = false;
    for (const CsvReader::Line& line : lines) {
      filled += trim(line.text).empty() ? 0 : 1;
      alike += outline(line.text) == first ? 1 : 0;
      doubled = doubled || line.text.find("\"\"") != std::string::npos;
    }
    const bool many = alike >= 4 && 4 * alike >= 3 * filled;
    return many || (alike >= filled && !doubled && !needs_quoting_);
  }

  [[noreturn]] void refuse_row_names(uint64_t line) const {
    fail(ErrorKind::bad_file,
         "{}, line {} has more cells than the header, which has 1; if the first holds row names, "
         "give it a name in the header, and if the line is one text, put it in quotes",
         csv_.path(), line);
  }

  [[noreturn]] void refuse_width() const {
    const char* plain =
        row_.quoted ? "; if the file's quote marks are plain text, give `quoting=false`" : "";
    if (names_.empty()) {
      fail(ErrorKind::bad_file,
           "{} line {} is not a source and a target with one tab between them; for a table, name "
           "its `column` and `target_column`{}",
           csv_.path(), row_.line, plain);
    }
    const char delimiter = csv_.dialect().delimiter;
    const bool more = row_.cells.size() > width_;
    fail(ErrorKind::bad_file, "{}, line {} has {} cells, but the header has {}; {}{}", csv_.path(),
         row_.line, row_.cells.size(), width_,
         more ? fmt::format("each column needs a name, and a text that holds {} needs quotes",
                            delimiter == '\t' ? "a tab" : quote(std::string(1, delimiter)))
              : "each row needs every cell, and a text that holds a line break needs quotes",
         plain);
  }

  CsvReader csv_;
  std::vector<std::optional<size_t>> indices_;
  size_t width_ = 0;
  bool needs_quoting_ = false;  // Whether the first lines are no table if quote marks are text.
  CsvRow row_;
};

}  // namespace

std::unique_ptr<RecordReader> csv_records(CsvReader csv, const std::vector<Column>& columns) {
  return std::make_unique<CsvRecords>(std::move(csv), columns);
}

std::unique_ptr<RecordReader> bare_pairs(CsvReader csv) {
  return std::make_unique<CsvRecords>(std::move(csv));
}

}  // namespace clearhead
