#pragma once

#include <string>
#include <vector>

namespace clearhead::cli {

/// Rows of weights from 0 to 1, each summing to about 1.
struct HeatMap {
  std::vector<std::string> rows;  ///< Labels, printable already.
  std::vector<std::string> columns;
  std::vector<float> weights;  ///< [row, column]. NaN is masked, and left blank.
};

/// Each cell shows its percentage, on a colour if there is colour. A map too large for the terminal
/// is pooled: neighbouring columns are summed, and rows averaged.
void print_heat_map(const HeatMap& map);

/// A horizontal bar, `share` of `width` columns long, in eighths of a column.
std::string bar(double share, int width);

}  // namespace clearhead::cli
