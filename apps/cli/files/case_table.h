// The table of `patch --file` and `circuit --file`.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "clearhead/options.hpp"

namespace clearhead::cli {

/// Has a row for each case, and any of the columns clean, corrupt, answer, foil and subject.
class CaseTable {
 public:
  CaseTable(const std::string& path, const TextOptions& options);

  [[nodiscard]] const std::string& name() const { return name_; }
  /// Such as "cases.csv, line 3".
  [[nodiscard]] std::string place(size_t index) const;
  /// Whether any case has a value in the column, other than `except`.
  [[nodiscard]] bool has(const std::string& column, const std::string& except = "") const;
  /// The column's values. Throws unless every case has one.
  [[nodiscard]] const std::vector<std::string>& cells(const std::string& column) const;
  /// The names of the table's other columns, for a message.
  [[nodiscard]] const std::string& others() const { return others_; }

 private:
  std::string name_;
  std::map<std::string, std::vector<std::string>> columns_;
  std::vector<uint64_t> lines_;
  std::string others_;
};

}  // namespace clearhead::cli
