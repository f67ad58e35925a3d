// Finding a table's header, and with it the delimiter, from the name of one of its columns.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/csv.h"

namespace clearhead {

struct Header {
  CsvRow row;
  Dialect dialect;
};

/// The first row that names the column, under any delimiter; shorter title rows may stand above it.
std::optional<Header> find_header(CsvReader& csv, const std::string& column);

/// Reads up to the end of the header, sets the dialect, and returns the columns' names. If no row
/// names the column, they are those of the row that looks most like a header, for a message.
std::vector<std::string> read_header(CsvReader& csv, const std::string& column);

}  // namespace clearhead
