#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/text_file.h"

namespace clearhead {

inline constexpr std::string_view kDelimiters = "\t;,|";

struct Dialect {
  static constexpr char kNone = '\n';  ///< For one column, whose cells may hold any delimiter.

  char delimiter = ',';
  bool quoting = true;
  bool padded = false;  ///< A space follows each delimiter, and is no part of the cell.
};

struct CsvRow {
  std::vector<std::string> cells;
  uint64_t line = 0;    ///< Where it starts, from 1.
  bool quoted = false;  ///< Whether any cell was in quotes.
};

/// Streams the rows of a table whose cells are separated by commas, semicolons, tabs or bars.
class CsvReader {
 public:
  struct Line {
    std::string text;
    bool ended_in_return = false;
  };

  /// It starts with the delimiter that splits the first rows most evenly.
  explicit CsvReader(TextReader text);

  [[nodiscard]] const std::string& path() const { return text_.path(); }
  [[nodiscard]] const TextOptions& options() const { return text_.options(); }
  [[nodiscard]] const Dialect& dialect() const { return dialect_; }
  void use(Dialect dialect) { dialect_ = dialect; }
  /// Whether a first line such as "sep=;" gave the delimiter.
  [[nodiscard]] bool is_declared() const { return declared_; }

  /// The next few rows as that dialect would read them, up to any fault. They stay unread.
  std::vector<CsvRow> preview(Dialect dialect);
  /// A blank line is a row of one empty cell.
  bool read_row(CsvRow& row);
  /// The lines of the last row, as they were written.
  [[nodiscard]] const std::vector<Line>& lines() const { return lines_; }

 private:
  bool read_line(Line& line);
  /// Adds a line to the row.
  bool extend();
  /// Reads the cell that opens with the quote at `at` in the row's last line, and returns its end.
  std::optional<size_t> read_quoted(size_t at, std::string& cell);
  [[nodiscard]] size_t line_end() const;

  TextReader text_;
  Dialect dialect_;
  std::vector<Line> sample_;
  std::vector<Line> lines_;
  uint64_t lines_taken_ = 0;
  bool declared_ = false;
  bool previewing_ = false;
};

/// Whether every cell is empty or white space.
bool is_blank(const std::vector<std::string>& cells);

}  // namespace clearhead
