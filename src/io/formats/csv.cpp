#include "formats/csv.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/string_util.h"

namespace clearhead {
namespace {

constexpr size_t kSampleLines = 200;
constexpr size_t kSampleBytes = size_t{1} << 22U;
constexpr size_t kMaxCellBytes = size_t{64} << 20U;

/// How many rows are as wide as the first that has several cells. It is 0 unless that is the first
/// row or all agree from there on, as they do not with commas inside a column of prose.
size_t agreeing_rows(const std::vector<CsvRow>& rows) {
  constexpr size_t kTitleRows = 5;
  std::vector<size_t> widths;
  for (const CsvRow& row : rows) {
    if (row.cells.size() > 1 || !is_blank(row.cells)) widths.push_back(row.cells.size());
  }
  size_t best = 0;
  for (size_t header = 0; header < std::min(widths.size(), kTitleRows); ++header) {
    if (widths[header] == 1) continue;
    const auto agreeing = static_cast<size_t>(std::ranges::count(widths, widths[header]));
    if (header == 0 || agreeing == widths.size() - header) best = std::max(best, agreeing);
  }
  return best;
}

}  // namespace

CsvReader::CsvReader(TextReader text) : text_(std::move(text)) {
  dialect_.quoting = options().quoting.value_or(true);
  size_t bytes = 0;
  for (Line line; sample_.size() < kSampleLines && bytes < kSampleBytes && read_line(line);) {
    bytes += line.text.size();
    sample_.push_back(std::exchange(line, {}));
  }
  if (sample_.empty()) return;
  const std::string& first = sample_[0].text;
  if (first.starts_with("sep=") && first.size() == (first.ends_with('\r') ? 6U : 5U)) {
    dialect_.delimiter = first[4];  // Excel's way to declare it.
    declared_ = true;
    lines_taken_ = 1;
    return;
  }
  if (has_extension(path(), {".tsv"})) dialect_.delimiter = '\t';
  size_t best = 0;
  for (const char candidate : kDelimiters) {
    const size_t rows = agreeing_rows(preview({candidate, dialect_.quoting}));
    if (rows > best) dialect_.delimiter = candidate;
    best = std::max(best, rows);
  }
}

std::vector<CsvRow> CsvReader::preview(Dialect dialect) {
  const uint64_t taken = lines_taken_;
  std::swap(dialect_, dialect);
  previewing_ = true;
  std::vector<CsvRow> rows;
  try {
    for (CsvRow row; read_row(row);) rows.push_back(row);
  } catch (const Error&) {
    // The sample ends inside a cell, or the table has another dialect.
  }
  previewing_ = false;
  dialect_ = dialect;
  lines_taken_ = taken;
  return rows;
}

bool CsvReader::read_line(Line& line) {
  if (!text_.read_line(line.text)) return false;
  line.ended_in_return = text_.line_ended_in_return() || line.text.ends_with('\r');
  return true;
}

bool CsvReader::extend() {
  Line line;
  if (lines_taken_ < sample_.size()) {
    Line& sampled = sample_[lines_taken_];
    if (previewing_ && sampled.text.size() > kSampleBytes) return false;
    line = previewing_ ? sampled : std::exchange(sampled, {});
  } else if (previewing_ || !read_line(line)) {
    return false;
  }
  lines_.push_back(std::move(line));
  ++lines_taken_;
  return true;
}

// With `raw`, a carriage return is kept inside a cell, but the one that ends a row is in no cell.
size_t CsvReader::line_end() const {
  const std::string& line = lines_.back().text;
  return line.size() - (line.ends_with('\r') ? 1 : 0);
}

std::optional<size_t> CsvReader::read_quoted(size_t at, std::string& cell) {
  const uint64_t opened_on = lines_taken_;
  for (size_t from = at + 1;;) {
    const std::string& line = lines_.back().text;
    const size_t mark = line.find('"', from);
    cell.append(line, from, mark - from);
    if (mark == std::string::npos) {
      if (cell.size() > kMaxCellBytes || !extend()) break;
      cell += '\n';
      from = 0;
    } else if (line[mark + 1] == '"') {
      cell += '"';
      from = mark + 2;
    } else {
      const size_t end = std::min(line.find_first_not_of(' ', mark + 1), line_end());
      if (end == line_end() || line[end] == dialect_.delimiter) return end;
      if (mark > 0 && line[mark - 1] == '\\') {
        fail(ErrorKind::bad_file,
             "{}, line {} escapes a quote mark with a backslash; write the mark twice instead, or "
             "read quote marks as plain text with `quoting=false`",
             path(), lines_taken_);
      }
      if (lines_taken_ == opened_on) return std::nullopt;  // As in: "Yes," she said
      break;
    }
  }
  fail(ErrorKind::bad_file,
       "{}: the quote that opens a cell on line {} is never closed; if the file's quote marks are "
       "plain text, give `quoting=false`",
       path(), opened_on);
}

bool CsvReader::read_row(CsvRow& row) {
  lines_.clear();
  if (!extend()) return false;
  row.cells.clear();
  row.line = lines_taken_;
  row.quoted = false;
  for (size_t at = 0; at <= line_end(); ++at) {
    std::string& cell = row.cells.emplace_back();
    const size_t start = std::min(lines_.back().text.find_first_not_of(' ', at), line_end());
    if (dialect_.quoting && lines_.back().text[start] == '"') {
      if (const std::optional<size_t> end = read_quoted(start, cell)) {
        at = *end;
        row.quoted = true;
        continue;
      }
    }
    const std::string& line = lines_.back().text;
    if (dialect_.padded && at > 0 && start > at) ++at;
    const size_t end = std::min(line.find(dialect_.delimiter, at), line_end());
    cell.assign(line, at, end - at);
    at = end;
  }
  return true;
}

bool is_blank(const std::vector<std::string>& cells) {
  return std::ranges::all_of(cells, [](const std::string& cell) { return trim(cell).empty(); });
}

}  // namespace clearhead
