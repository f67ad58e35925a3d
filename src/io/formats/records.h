// The one place that decides how a user's file of texts is opened: as lines, as CSV or TSV, or as
// JSON. Any of them may be compressed with gzip, and "-" is standard input.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/csv.h"
#include "formats/record_reader.h"
#include "formats/text_file.h"

namespace clearhead {

/// A file for which no column was named. One that is named as a table is refused.
TextReader open_plain_text(const std::string& path, const TextOptions& options);

/// With no `columns`, each line is a record. With them, the file is a table.
std::unique_ptr<RecordReader> open_records(const std::string& path, const TextOptions& options,
                                           const std::vector<Column>& columns);

/// Two columns, by default "source" and "target". Two with a tab between them need no header.
std::unique_ptr<RecordReader> open_pairs(const std::string& path, const TextOptions& options,
                                         const std::optional<std::string>& source,
                                         const std::optional<std::string>& target);

/// A table whose rows are all wanted, header included.
CsvReader open_grid(const std::string& path, const TextOptions& options);

}  // namespace clearhead
