#include "cli/terminal/signed_map.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/string_util.h"
#include "cli/terminal/terminal.h"

namespace clearhead::cli {
namespace {

float largest_size(const std::vector<float>& values) {
  float largest = 0;
  for (const float value : values)
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  return largest;
}

/// Three digits or so for the largest value.
int decimals_for(float largest) {
  return largest >= 100 ? 0 : largest >= 10 ? 1 : largest >= 0.1F ? 2 : 4;
}

std::string signed_cell(float value, float largest, int width) {
  static constexpr std::array kAbove = {234, 94, 130, 172, 214};
  static constexpr std::array kBelow = {234, 17, 25, 32, 75};
  if (!std::isfinite(value)) return pad_left("", width);
  const int decimals = decimals_for(largest);
  const bool negligible = std::abs(value) < 0.5 * std::pow(0.1, decimals);
  std::string text = pad_left(negligible ? "·" : fmt::format("{:.{}f}", value, decimals), width);
  if (!use_colour()) return text;
  const auto step =
      negligible
          ? 0
          : static_cast<size_t>(std::min(4.99F * std::sqrt(std::abs(value) / largest), 4.0F));
  return fmt::format("\x1B[48;5;{};38;5;{}m{}\x1B[0m", (value < 0 ? kBelow : kAbove)[step],
                     step < 3 ? 252 : 16, text);
}

}  // namespace

SignedMap SignedMap::of_heads(const float* values, size_t layers, size_t heads) {
  SignedMap map{"head", {}, {values, values + layers * heads}};
  for (size_t layer = 0; layer < layers; ++layer)
    map.rows.push_back(fmt::format("layer {:>2}", layer));
  return map;
}

void print_signed_map(const SignedMap& map) {
  const float largest = largest_size(map.values);
  const int width =
      static_cast<int>(fmt::format(" -{:.{}f}", largest, decimals_for(largest)).size());
  int label_width = text_width(map.corner);
  for (const std::string& label : map.rows) label_width = std::max(label_width, text_width(label));
  const auto room = static_cast<size_t>(std::max((terminal_width() - label_width - 3) / width, 1));

  for (size_t first = 0; first < map.columns(); first += room) {
    const size_t end = std::min(map.columns(), first + room);
    std::string line = pad_left(map.corner, label_width + 2) + " ";
    for (size_t column = first; column < end; ++column)
      line += pad_left(std::to_string(column), width);
    print_line("{}{}", first > 0 ? "\n" : "", dim(line));
    for (size_t row = 0; row < map.rows.size(); ++row) {
      line = "  " + pad_right(map.rows[row], label_width + 1);
      for (size_t column = first; column < end; ++column)
        line += signed_cell(map.values[row * map.columns() + column], largest, width);
      print_line("{}", line);
    }
  }
}

std::string strongest_heads(const SignedMap& map, int sign, size_t count) {
  const float largest = largest_size(map.values);
  std::vector<size_t> order(map.values.size());
  std::iota(order.begin(), order.end(), 0);
  const auto strength = [&](size_t i) { return static_cast<float>(sign) * map.values[i]; };
  std::erase_if(order, [&](size_t i) { return !(strength(i) > largest / 20); });
  std::ranges::stable_sort(order, std::greater(), strength);
  std::vector<std::string> names;
  for (size_t i = 0; i < std::min(count, order.size()); ++i) {
    names.push_back(
        fmt::format("{} ({:.{}f})",
                    bold(fmt::format("{}.{}", order[i] / map.columns(), order[i] % map.columns())),
                    map.values[order[i]], decimals_for(largest)));
  }
  return names.empty() ? "none" : join(names, "  ");
}

}  // namespace clearhead::cli
