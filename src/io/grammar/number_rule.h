#pragma once

#include <string_view>

#include "formats/json.h"

namespace clearhead::grammar {

/// The numbers that a schema allows. Bounds are exact: they are kept in fixed point, with 20 digits
/// before the point and 18 after.
class NumberRule {
 public:
  enum class Fit { none, start, whole };

  void require_integer();
  void require_at_least(const Json& bound, bool exclusive);
  void require_at_most(const Json& bound, bool exclusive);
  void require_multiple_of(const Json& step);
  void require_equal(const Json& value);

  /// Whether `text` is such a number, or the start of one. A bounded number has no exponent: with
  /// one, any digits could still come into range, and the bounds would guide nothing.
  [[nodiscard]] Fit fit(std::string_view text) const;
  [[nodiscard]] bool is_bounded() const { return bounded_; }
  [[nodiscard]] bool is_empty() const { return !has_multiple(low_, high_); }
  [[nodiscard]] bool overlaps(const NumberRule& other) const {
    return low_ <= other.high_ && other.low_ <= high_;
  }

  __extension__ using Fixed = __int128;
  static constexpr Fixed kOne = 1'000'000'000'000'000'000;
  static constexpr Fixed kLargest = 100 * kOne * kOne - 1;

 private:
  void require_step(Fixed step);
  [[nodiscard]] bool has_multiple(Fixed from, Fixed to) const;
  [[nodiscard]] Fit fit_bounds(bool negative, std::string_view whole,
                               std::string_view fraction) const;

  bool integer_ = false;
  bool bounded_ = false;
  Fixed low_ = -kLargest;
  Fixed high_ = kLargest;
  Fixed step_ = 1;
};

}  // namespace clearhead::grammar
