#pragma once

#include <string>
#include <vector>

namespace clearhead::cli {

/// Numbers on either side of zero, with numbered columns.
struct SignedMap {
  std::string corner;             ///< What the columns count, such as "head".
  std::vector<std::string> rows;  ///< Labels, printable already.
  std::vector<float> values;      ///< [row, column]. NaN is left blank.

  [[nodiscard]] size_t columns() const { return values.size() / rows.size(); }
  /// A row for each layer, and a column for each head.
  static SignedMap of_heads(const float* values, size_t layers, size_t heads);
};

/// Orange above zero and blue below, if there is colour. Columns that don't fit go on underneath.
void print_signed_map(const SignedMap& map);
/// "9.9 0.42  9.6 0.31": the heads furthest above zero or, if `sign` is −1, below it.
std::string strongest_heads(const SignedMap& map, int sign, size_t count = 5);

}  // namespace clearhead::cli
