#pragma once

#include <memory>
#include <vector>

#include "formats/record_reader.h"
#include "formats/text_file.h"

namespace clearhead {

/// Streams JSON Lines, or one JSON list of objects. Python's NaN is read as null.
std::unique_ptr<RecordReader> json_records(TextReader text, std::vector<Column> columns);

}  // namespace clearhead
