// What the readers of each format of table have in common.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace clearhead {

struct Column {
  std::string name;
  bool required = true;  ///< If not, its field is empty where the table lacks it.
  bool nested = false;  ///< In JSON, it may hold a list or an object, whose text is then the field.
};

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
  /// All of the table's columns; for JSON, those of the last record that was not blank.
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }

 protected:
  std::vector<std::string> names_;
};

/// Finds the exact name, or else the same but for letter case and the spaces around it. Throws,
/// naming `place`, if there are two, or if a required one is missing.
std::optional<size_t> find_column(const std::vector<std::string>& names, const Column& wanted,
                                  const std::string& place);
bool has_column(const std::vector<std::string>& names, const std::string& wanted);

}  // namespace clearhead
