#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "formats/text_file.h"

namespace clearhead {

struct Record {
  std::vector<std::string> fields;  ///< One for each column asked for, or else the whole line.
  uint64_t line = 0;                ///< Where it starts, from 1.
};

/// Streams a user's file of texts. Every record is given, blank ones too, so that result i can
/// belong to record i; one that might be misread is an error.
class RecordReader {
 public:
  virtual ~RecordReader() = default;
  /// False once there is none.
  virtual bool read(Record& record) = 0;
};

/// With no `columns`, each line is a record. With them, the file is CSV, TSV or JSON Lines.
std::unique_ptr<RecordReader> open_records(const std::string& path, const TextOptions& options,
                                           const std::vector<std::string>& columns);
std::unique_ptr<RecordReader> open_records(TextReader text,
                                           const std::vector<std::string>& columns);

}  // namespace clearhead
