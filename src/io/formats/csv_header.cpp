#include "formats/csv_header.h"

#include <algorithm>
#include <span>
#include <tuple>

#include "base/error.h"
#include "base/string_util.h"
#include "formats/record_reader.h"

namespace clearhead {
namespace {

constexpr size_t kTitleRows = 10;

struct Candidate {
  Header header;
  bool fits;  // Whether rows follow it, and all have its width.

  [[nodiscard]] auto rank() const { return std::tuple(header.row.line, !fits); }
};

size_t filled(const std::vector<std::string>& cells) {
  return std::ranges::count_if(cells, [](const std::string& cell) { return !trim(cell).empty(); });
}

bool all_have(std::span<const CsvRow> rows, size_t width) {
  const auto fits = [&](const CsvRow& row) { return row.cells.size() == width; };
  return std::ranges::any_of(rows, fits) && std::ranges::all_of(rows, [&](const CsvRow& row) {
           return fits(row) || is_blank(row.cells);
         });
}

std::vector<Candidate> find_candidates(CsvReader& csv, const std::string& column) {
  std::string delimiters(1, csv.dialect().delimiter);  // First, so that it wins a tie.
  for (const char other : kDelimiters) {
    if (!csv.is_declared() && other != delimiters[0]) delimiters += other;
  }
  std::vector<Candidate> found;
  for (const char delimiter : delimiters) {
    const Dialect dialect{delimiter, csv.dialect().quoting};
    const std::vector<CsvRow> rows = csv.preview(dialect);
    size_t widest = 0;
    for (size_t i = 0; i < std::min(rows.size(), kTitleRows); ++i) {
      const std::vector<std::string>& cells = rows[i].cells;
      if (filled(cells) > widest && has_column(cells, column))
        found.push_back(
            {{rows[i], dialect}, all_have(std::span(rows).subspan(i + 1), cells.size())});
      widest = std::max(widest, filled(cells));
    }
  }
  return found;
}

/// As in "id, text, stars".
bool is_padded(const CsvRow& header, const std::vector<CsvReader::Line>& lines, char delimiter) {
  const std::vector<std::string_view> parts = split(lines[0].text, delimiter);
  return header.cells.size() > 1 && lines.size() == 1 &&
         std::all_of(parts.begin() + 1, parts.end(),
                     [](std::string_view part) { return part.starts_with(' '); });
}

}  // namespace

std::optional<Header> find_header(CsvReader& csv, const std::string& column) {
  const std::vector<Candidate> candidates = find_candidates(csv, column);
  if (candidates.empty()) return std::nullopt;
  const Header& first = std::ranges::min_element(candidates, {}, &Candidate::rank)->header;
  for (const Candidate& other : candidates) {
    if (first.row.cells.size() > 1 || !other.fits || other.header.row.line == first.row.line)
      continue;
    fail(ErrorKind::bad_file,
         "{}: line {} and line {} could both be the header; remove a title, or give the header a "
         "name for each column",
         csv.path(), first.row.line, other.header.row.line);
  }
  return first;
}

std::vector<std::string> read_header(CsvReader& csv, const std::string& column) {
  const std::optional<Header> header = find_header(csv, column);
  CsvRow row;
  if (!header) {
    std::vector<std::string> widest;
    for (size_t i = 0; i < kTitleRows && !has_column(widest, column) && csv.read_row(row); ++i) {
      if (filled(row.cells) > filled(widest)) widest = row.cells;
    }
    return widest;
  }
  Dialect dialect = header->dialect;
  csv.use(dialect);
  while (row.line < header->row.line && csv.read_row(row)) {
  }
  dialect.padded = is_padded(row, csv.lines(), dialect.delimiter);
  if (row.cells.size() == 1 && !csv.is_declared())
    dialect.delimiter = has_extension(csv.path(), {".tsv"}) ? '\t' : Dialect::kNone;
  csv.use(dialect);
  return row.cells;
}

}  // namespace clearhead
