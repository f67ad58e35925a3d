#pragma once

#include <algorithm>
#include <cmath>
#include <span>

namespace clearhead {

/// mean(x) / mean(y) over some prompts, and its standard error by the delta method. If every y is
/// 1, those are the mean of x and its own.
class RatioOfMeans {
 public:
  void add(double x, double y = 1) {
    count_ += 1;
    x_ += x;
    y_ += y;
    xx_ += x * x;
    xy_ += x * y;
    yy_ += y * y;
  }

  [[nodiscard]] float value() const { return y_ == 0 ? NAN : static_cast<float>(x_ / y_); }
  /// NaN for one prompt.
  [[nodiscard]] float error() const {
    if (count_ < 2 || y_ == 0) return NAN;
    const double ratio = x_ / y_;
    const double squares = std::max(xx_ - 2 * ratio * xy_ + ratio * ratio * yy_, 0.0);
    return static_cast<float>(std::sqrt(squares * count_ / (count_ - 1)) / std::abs(y_));
  }

 private:
  double count_ = 0;
  double x_ = 0;
  double y_ = 0;
  double xx_ = 0;
  double xy_ = 0;
  double yy_ = 0;
};

inline float mean_of(std::span<const float> values) {
  RatioOfMeans mean;
  for (const float value : values) mean.add(value);
  return mean.value();
}

}  // namespace clearhead
