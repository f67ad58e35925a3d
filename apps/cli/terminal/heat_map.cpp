#include "cli/terminal/heat_map.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/tensor.h"
#include "cli/terminal/terminal.h"

namespace clearhead::cli {
namespace {

constexpr int kCellWidth = 3;
constexpr int kLabelWidth = 18;
constexpr int kMaxRows = 64;
constexpr int kMaxHeaderLines = 8;

/// Where each step of the scale begins. The steps widen, since most weights are small.
constexpr std::array kSteps = {0.0, 0.015, 0.035, 0.075, 0.145, 0.295, 0.495, 0.745};
/// Dark blue through green to yellow in xterm's palette: lightness rises all the way, so the order
/// survives any colour blindness.
constexpr std::array kColours = {234, 17, 25, 31, 37, 78, 149, 226};

std::string cell(float weight) {
  if (std::isnan(weight)) return pad_left("", kCellWidth);
  const long percent = std::lround(100 * weight);
  const std::string text = pad_left(percent == 0 ? "·" : std::to_string(percent), kCellWidth);
  if (!use_colour()) return percent >= 100 ? " ██" : text;
  const auto step =
      std::max<long>(std::ranges::upper_bound(kSteps, weight) - kSteps.begin() - 1, 0);
  return fmt::format("\x1B[48;5;{};38;5;{}m{}\x1B[0m", kColours[step], step < 4 ? 252 : 16, text);
}

HeatMap pool(const HeatMap& map, size_t row_step, size_t column_step) {
  HeatMap pooled;
  for (size_t row = 0; row < map.rows.size(); row += row_step) pooled.rows.push_back(map.rows[row]);
  for (size_t column = 0; column < map.columns.size(); column += column_step) {
    pooled.columns.push_back(map.columns[column]);
  }
  pooled.weights.assign(pooled.rows.size() * pooled.columns.size(), NAN);
  for (size_t row = 0; row < map.rows.size(); ++row) {
    const size_t sharers = std::min(row_step, map.rows.size() - row / row_step * row_step);
    for (size_t column = 0; column < map.columns.size(); ++column) {
      const float weight = map.weights[row * map.columns.size() + column];
      if (std::isnan(weight)) continue;
      float& sum = pooled.weights[row / row_step * pooled.columns.size() + column / column_step];
      sum = (std::isnan(sum) ? 0 : sum) + weight / static_cast<float>(sharers);
    }
  }
  return pooled;
}

/// Words are wider than cells, so they step down over several lines, each with a rule to its
/// column.
void print_column_labels(const std::vector<std::string>& labels, int indent) {
  int widest = 1;
  for (const std::string& label : labels) widest = std::max(widest, text_width(label));
  const int lines = std::min(ceil_div(widest + 1, kCellWidth), kMaxHeaderLines);
  const int count = static_cast<int>(labels.size());
  for (int line = 0; line < lines && line < count; ++line) {
    std::string text;
    for (int column = 0; column < count; ++column) {
      const int at = indent + column * kCellWidth + kCellWidth - 1;
      if (column % lines == line) {
        const int room = std::min(lines * kCellWidth - 1, terminal_width() - at);
        text = pad_right(text, at) + clip(labels[column], room);
      } else if (column % lines < line && text_width(text) <= at) {
        text = pad_right(text, at) + dim("│");
      }
    }
    print_line("{}", text);
  }
}

}  // namespace

void print_heat_map(const HeatMap& map) {
  int label_width = 0;
  for (const std::string& label : map.rows) label_width = std::max(label_width, text_width(label));
  label_width = std::min(label_width, kLabelWidth);
  const int indent = 2 + label_width + 1;
  const auto room = static_cast<size_t>((terminal_width() - indent - 4) / kCellWidth);
  const size_t column_step = ceil_div(map.columns.size(), room);
  const size_t row_step = ceil_div(map.rows.size(), size_t{kMaxRows});
  const HeatMap shown = pool(map, row_step, column_step);

  print_column_labels(shown.columns, indent);
  for (size_t row = 0; row < shown.rows.size(); ++row) {
    std::string line = "  " + pad_right(clip(shown.rows[row], label_width), label_width + 1);
    for (size_t column = 0; column < shown.columns.size(); ++column) {
      line += cell(shown.weights[row * shown.columns.size() + column]);
    }
    print_line("{}", line.erase(line.find_last_not_of(' ') + 1));
  }
  std::string legend = use_colour() ? "Percent of each row's weight; · is under 0.5."
                                    : "Percent of each row's weight; · is under 0.5, ██ is all.";
  if (column_step > 1) legend += fmt::format(" A column sums {} tokens.", column_step);
  if (row_step > 1) legend += fmt::format(" A row averages {}.", row_step);
  print_line("{}", dim(wrap(legend)));
}

std::string bar(double share, int width) {
  static constexpr std::array kEighths = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  const long eighths = std::isnan(share) ? 0 : std::lround(std::clamp(share, 0.0, 1.0) * width * 8);
  std::string text;
  for (long i = 0; i < eighths / 8; ++i) text += "█";
  return text + kEighths[eighths % 8];
}

}  // namespace clearhead::cli
