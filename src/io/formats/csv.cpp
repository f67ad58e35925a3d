#include "formats/csv.h"

#include <algorithm>

#include "base/error.h"
#include "base/string_util.h"

namespace clearhead {
namespace {

constexpr size_t kSampleLines = 50;
constexpr size_t kMaxCellBytes = size_t{64} << 20U;

/// How many rows hold the same number of this delimiter, outside quotes, as the first that has any.
/// It is 0 unless that is most of the rows from there on, as with commas inside a column of prose.
size_t agreeing_rows(const std::deque<std::string>& lines, char delimiter) {
  constexpr size_t kTitleRows = 5;
  std::vector<size_t> counts;
  bool quoted = false;
  for (const std::string& line : lines) {
    if (!quoted && trim(line).empty() && line.find(delimiter) == std::string::npos) continue;
    if (!quoted) counts.push_back(0);
    char previous = delimiter;
    for (const char c : line) {
      if (c == '"' && (quoted || previous == delimiter || previous == '"')) quoted = !quoted;
      if (c == delimiter && !quoted) ++counts.back();
      if (c != ' ') previous = c;
    }
  }
  size_t best = 0;
  for (size_t header = 0; header < std::min(counts.size(), kTitleRows); ++header) {
    if (counts[header] == 0) continue;
    const auto agreeing = static_cast<size_t>(std::ranges::count(counts, counts[header]));
    if (header == 0 || agreeing == counts.size() - header) best = std::max(best, agreeing);
  }
  return best;
}

}  // namespace

CsvReader::CsvReader(TextReader text) : text_(std::move(text)) {
  for (std::string line; sampled_.size() < kSampleLines && text_.read_line(line);) {
    sampled_.push_back(line);
  }
  if (!sampled_.empty() && sampled_[0].size() == 5 && sampled_[0].starts_with("sep=")) {
    delimiter_ = sampled_[0].back();  // Excel's way to declare it.
    sampled_.pop_front();
    ++lines_taken_;
    return;
  }
  if (has_extension(path(), {".tsv"})) delimiter_ = '\t';
  size_t best = 0;
  for (const char candidate : {'\t', ';', ',', '|'}) {
    const size_t rows = agreeing_rows(sampled_, candidate);
    if (rows > best) delimiter_ = candidate;
    best = std::max(best, rows);
  }
}

bool CsvReader::next_line(std::string& line) {
  if (sampled_.empty()) {
    if (!text_.read_line(line)) return false;
  } else {
    line = std::move(sampled_.front());
    sampled_.pop_front();
  }
  ++lines_taken_;
  return true;
}

bool CsvReader::read_quoted(std::string& line, size_t& at, std::string& cell) {
  const uint64_t opened_on = lines_taken_;
  for (size_t from = at + 1;;) {
    const size_t mark = line.find('"', from);
    cell.append(line, from, mark - from);
    if (mark == std::string::npos) {
      if (cell.size() > kMaxCellBytes || !next_line(line)) break;
      cell += '\n';
      from = 0;
    } else if (line[mark + 1] == '"') {
      cell += '"';
      from = mark + 2;
    } else {
      const size_t end = std::min(line.find_first_not_of(' ', mark + 1), line.size());
      if (end == line.size() || line[end] == delimiter_) {
        at = end;
        return true;
      }
      if (lines_taken_ == opened_on) return false;  // As in: "Yes," she said
      break;
    }
  }
  fail(ErrorKind::bad_file, "{}: the quote that opens a cell on line {} is never closed", path(),
       opened_on);
}

bool CsvReader::read_row(std::vector<std::string>& cells) {
  std::string line;
  if (!next_line(line)) return false;
  row_line_ = lines_taken_;
  cells.clear();
  for (size_t at = 0; at <= line.size(); ++at) {
    std::string& cell = cells.emplace_back();
    size_t start = std::min(line.find_first_not_of(' ', at), line.size());
    if (line[start] == '"' && read_quoted(line, start, cell)) {
      at = start;
      continue;
    }
    const size_t end = std::min(line.find(delimiter_, at), line.size());
    cell = line.substr(at, end - at);
    at = end;
  }
  return true;
}

bool is_blank(const std::vector<std::string>& cells) {
  return std::ranges::all_of(cells, [](const std::string& cell) { return trim(cell).empty(); });
}

}  // namespace clearhead
