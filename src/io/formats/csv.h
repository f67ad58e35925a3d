#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "formats/text_file.h"

namespace clearhead {

/// Streams the rows of a table whose cells are separated by commas, semicolons, tabs or bars.
class CsvReader {
 public:
  explicit CsvReader(TextReader text);
  CsvReader(const std::string& path, const TextOptions& options)
      : CsvReader(TextReader(path, options)) {}

  [[nodiscard]] const std::string& path() const { return text_.path(); }
  /// Where the last row began, from 1.
  [[nodiscard]] uint64_t line_number() const { return row_line_; }
  [[nodiscard]] char delimiter() const { return delimiter_; }

  /// For a table of one column, whose cells may hold any delimiter unquoted.
  void stop_splitting() { delimiter_ = '\n'; }

  /// A blank line is a row of one empty cell.
  bool read_row(std::vector<std::string>& cells);

 private:
  bool next_line(std::string& line);
  /// Reads the cell that opens with the quote at `line[at]`, and moves past it.
  bool read_quoted(std::string& line, size_t& at, std::string& cell);

  TextReader text_;
  std::deque<std::string> sampled_;
  char delimiter_ = ',';
  uint64_t lines_taken_ = 0;
  uint64_t row_line_ = 0;
};

/// Whether every cell is empty or white space.
bool is_blank(const std::vector<std::string>& cells);

}  // namespace clearhead
