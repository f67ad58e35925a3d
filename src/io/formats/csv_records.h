#pragma once

#include <memory>
#include <vector>

#include "formats/csv.h"
#include "formats/record_reader.h"

namespace clearhead {

/// The named columns of a table with a header, which must have the first of them.
std::unique_ptr<RecordReader> csv_records(CsvReader csv, const std::vector<Column>& columns);

/// Two columns with a tab between them, and no header.
std::unique_ptr<RecordReader> bare_pairs(CsvReader csv);

}  // namespace clearhead
