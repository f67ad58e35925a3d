#include "cli/terminal/table.h"

#include <algorithm>

#include "cli/terminal/terminal.h"

namespace clearhead::cli {

void Table::header(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = dim(cell);
  row(std::move(cells));
}

void Table::print() const {
  std::vector<int> widths(alignment_.size());
  for (const auto& cells : rows_) {
    for (size_t i = 0; i < cells.size(); ++i) widths[i] = std::max(widths[i], text_width(cells[i]));
  }
  for (const auto& cells : rows_) {
    std::string line;
    for (size_t i = 0; i < cells.size(); ++i) {
      line += "  " + (alignment_[i] == 'r' ? pad_left : pad_right)(cells[i], widths[i]);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    print_line("{}", line);
  }
}

}  // namespace clearhead::cli
