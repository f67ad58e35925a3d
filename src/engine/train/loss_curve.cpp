#include "train/loss_curve.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>
#include <vector>

#include "formats/json.h"
#include "formats/text_file.h"

namespace clearhead {
namespace {

using Curve = std::vector<std::pair<double, double>>;

/// The training losses, averaged into a few hundred points, and the held-out ones.
std::pair<Curve, Curve> read_curves(const std::string& log_path, int steps) {
  struct Sums {
    double steps = 0;
    double losses = 0;
    int count = 0;
  };
  std::map<int, Sums> runs;
  std::pair<Curve, Curve> curves;
  TextReader log(log_path, {});
  for (std::string line; log.read_line(line);) {
    const Json row = Json::parse(line, log_path);
    const int step = row["step"].as_int();
    if (row["val_loss"].present()) curves.second.emplace_back(step, row["val_loss"].as_number());
    if (!row["loss"].present()) continue;
    Sums& run = runs[step / (steps / 300 + 1)];
    run = {run.steps + step, run.losses + row["loss"].as_number(), run.count + 1};
  }
  for (const auto& [index, run] : runs)
    curves.first.emplace_back(run.steps / run.count, run.losses / run.count);
  return curves;
}

/// 1, 2 or 5 times a power of ten, such that about five of them cover the span.
double tick_step(double span) {
  const double power = std::pow(10, std::floor(std::log10(span / 5)));
  const double ratio = span / 5 / power;
  return power * (ratio > 5 ? 10 : ratio > 2 ? 5 : ratio > 1 ? 2 : 1);
}

class Plot {
 public:
  Plot(int steps, double least, double most)
      : steps_(std::max(steps, 1)),
        tick_(tick_step(std::max(most - least, 1e-3 * std::max(most, 1.0)))),
        bottom_(std::floor(least / tick_)),
        top_(std::floor(most / tick_) + 1) {}

  [[nodiscard]] std::string axes() const {
    std::string svg;
    for (int i = 0; i <= static_cast<int>(top_ - bottom_); ++i) {
      const double loss = (bottom_ + i) * tick_;
      svg += fmt::format(R"(<path d="M60 {0:.1f}H700" stroke="#e3e3e3"/>)"
                         R"(<text x="52" y="{0:.1f}" dy="4" text-anchor="end">{1:.6g}</text>)",
                         y(loss), loss);
    }
    const auto gap = static_cast<long>(std::max(tick_step(steps_), 1.0));
    for (long step = 0; step <= steps_; step += gap)
      svg += fmt::format(R"(<text x="{:.1f}" y="378" text-anchor="middle">{}</text>)",
                         x(static_cast<double>(step)), step);
    return svg + R"(<text x="380" y="400" text-anchor="middle">step</text>)"
                 R"(<text x="60" y="24">loss, in nats per token</text>)";
  }

  [[nodiscard]] std::string line(const Curve& curve, const char* colour, bool dotted) const {
    std::string points;
    std::string dots;
    for (const auto& [step, loss] : curve) {
      points += fmt::format("{:.1f},{:.1f} ", x(step), y(loss));
      if (dotted)
        dots += fmt::format(
            R"(<circle cx="{:.1f}" cy="{:.1f}" r="3.5" fill="{}"><title>step {:.0f}: {:.4f}</title></circle>)",
            x(step), y(loss), colour, step, loss);
    }
    return fmt::format(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="1.5"/>{})",
                       points, colour, dots);
  }

 private:
  [[nodiscard]] double x(double step) const { return 60 + 640 * step / steps_; }
  [[nodiscard]] double y(double loss) const {
    return 360 - 320 * (loss / tick_ - bottom_) / (top_ - bottom_);
  }

  int steps_;
  double tick_;
  double bottom_;  // These two count ticks.
  double top_;
};

}  // namespace

std::string draw_loss_curve(const std::string& log_path, int steps) {
  constexpr const char* kBlue = "#0072b2";
  constexpr const char* kOrange = "#d55e00";
  const auto [training, held_out] = read_curves(log_path, steps);
  std::vector<double> losses;
  for (const Curve* curve : {&training, &held_out}) {
    for (const auto& point : *curve) losses.push_back(point.second);
  }
  if (losses.empty()) losses = {0, 1};
  const Plot plot(steps, std::ranges::min(losses), std::ranges::max(losses));
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 730 412" width="730" height="412" )"
      R"(font-family="sans-serif" font-size="13" fill="#333"><rect width="730" height="412" fill="#fff"/>)"
      R"({}{}{}<text x="560" y="24" fill="{}">training</text><text x="640" y="24" fill="{}">held out</text></svg>)"
      "\n",
      plot.axes(), plot.line(training, kBlue, false), plot.line(held_out, kOrange, true), kBlue,
      kOrange);
}

}  // namespace clearhead
