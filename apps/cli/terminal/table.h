#pragma once

#include <string>
#include <vector>

namespace clearhead::cli {

/// Columns that line up. Cells must be printable already.
class Table {
 public:
  /// A letter for each column: l or r, for the side that it keeps to.
  explicit Table(std::string alignment) : alignment_(std::move(alignment)) {}

  void header(std::vector<std::string> cells);
  void row(std::vector<std::string> cells) { rows_.push_back(std::move(cells)); }
  void print() const;

 private:
  std::string alignment_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace clearhead::cli
