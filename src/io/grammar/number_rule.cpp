#include "grammar/number_rule.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/string_util.h"

namespace clearhead::grammar {
namespace {

using Fixed = NumberRule::Fixed;

constexpr int kWholeDigits = 20;
constexpr int kDecimals = 18;
constexpr int kFreeDecimals = 24;  // Enough for any double.
constexpr int kLargestExponent = 308;

/// A number's text, or the start of one, in its parts.
struct NumberParts {
  explicit NumberParts(std::string_view text) : rest(text) {
    negative = take('-');
    whole = take_digits();
    has_point = take('.');
    fraction = take_digits();
    has_exponent = take('e') || take('E');
    exponent_is_negative = has_exponent && !take('+') && take('-');
    exponent = take_digits();
  }

  bool take(char c) {
    const bool found = rest.starts_with(c);
    if (found) rest.remove_prefix(1);
    return found;
  }

  std::string_view take_digits() {
    const std::string_view digits = rest.substr(0, rest.find_first_not_of("0123456789"));
    rest.remove_prefix(digits.size());
    return digits;
  }

  [[nodiscard]] int power() const {
    return static_cast<int>(parse_integer(exponent).value_or(0)) * (exponent_is_negative ? -1 : 1);
  }

  std::string_view rest;
  bool negative, has_point, has_exponent, exponent_is_negative;
  std::string_view whole, fraction, exponent;
};

/// Rounds up or down. What is too large becomes one more than the largest.
Fixed to_fixed(std::string_view text, bool up) {
  const NumberParts parts(text);
  const std::string digits = std::string(parts.whole) + std::string(parts.fraction);
  const auto kept = std::ssize(parts.whole) + parts.power() + kDecimals;
  Fixed size = 0;
  for (int i = 0; i < kept; ++i) {
    size = size > NumberRule::kLargest / 10
               ? NumberRule::kLargest + 1
               : 10 * size + (i < std::ssize(digits) ? digits[i] - '0' : 0);
  }
  const bool is_cut =
      digits.find_first_not_of('0', std::max<std::ptrdiff_t>(kept, 0)) != std::string::npos;
  if (is_cut && up != parts.negative) ++size;
  return parts.negative ? -size : size;
}

Fixed to_exact(const Json& number) {
  (void)number.as_number();
  const Fixed value = to_fixed(number.dump(), true);
  if (value != to_fixed(number.dump(), false) || std::max(value, -value) > NumberRule::kLargest) {
    number.reject("only numbers of up to 20 digits and 18 decimals can be enforced",
                  ErrorKind::unsupported);
  }
  return value;
}

/// The nearest number that keeps to a lower bound (`up`), or to an upper one.
Fixed nearest_within(const Json& bound, bool exclusive, bool up, bool integer) {
  const double value = bound.as_number();
  if (!exclusive) return to_fixed(bound.dump(), up);
  if (integer) return to_fixed(bound.dump(), !up) + (up ? 1 : -1);
  // A reader would round 0.999999999999999999 to 1.
  constexpr double kFar = std::numeric_limits<double>::max();
  return to_fixed(fmt::format("{}", std::nextafter(value, up ? kFar : -kFar)), up);
}

}  // namespace

void NumberRule::require_integer() {
  integer_ = true;
  require_step(kOne);
}

void NumberRule::require_at_least(const Json& bound, bool exclusive) {
  bounded_ = true;
  low_ = std::max(low_, nearest_within(bound, exclusive, true, integer_));
}

void NumberRule::require_at_most(const Json& bound, bool exclusive) {
  bounded_ = true;
  high_ = std::min(high_, nearest_within(bound, exclusive, false, integer_));
}

void NumberRule::require_multiple_of(const Json& step) {
  if (step.as_number() <= 0) step.reject("a number above 0 is expected");
  bounded_ = true;
  require_step(to_exact(step));
}

void NumberRule::require_equal(const Json& value) {
  bounded_ = true;
  low_ = std::max(low_, to_exact(value));
  high_ = std::min(high_, to_exact(value));
  if (value.dump().find_first_of(".e") == std::string::npos) require_integer();
}

/// The least common multiple.
void NumberRule::require_step(Fixed step) {
  const Fixed most = kLargest / step;
  Fixed divisor = step_;
  for (Fixed other = step; other != 0;) divisor = std::exchange(other, divisor % other);
  step_ = step_ / divisor > most ? kLargest + 1 : step_ / divisor * step;
}

bool NumberRule::has_multiple(Fixed from, Fixed to) const {
  from = std::max(from, low_);
  to = std::min(to, high_);
  if (from > to) return false;
  return to < 0 ? from / step_ * step_ <= to : to / step_ * step_ >= from;
}

NumberRule::Fit NumberRule::fit_bounds(bool negative, std::string_view whole,
                                       std::string_view fraction) const {
  const auto has_size = [&](Fixed from, Fixed to) {
    return negative ? has_multiple(-to, -std::max<Fixed>(from, 1)) : has_multiple(from, to);
  };
  if (whole.empty()) return has_size(0, kLargest) ? Fit::start : Fit::none;
  const Fixed size = to_fixed(fmt::format("{}.{}", whole, fraction), true);
  Fixed width = kOne;  // What further decimals can add is less than this.
  for (size_t i = 0; i < fraction.size(); ++i) width /= 10;
  const bool can_grow = has_size(size + 1, size + width - 1);
  // Past 2.50, zeros that lead nowhere would only let a model stall.
  if (!can_grow && fraction.size() > 2 && fraction.ends_with('0')) return Fit::none;
  return has_size(size, size) ? Fit::whole : can_grow ? Fit::start : Fit::none;
}

NumberRule::Fit NumberRule::fit(std::string_view text) const {
  const NumberParts parts(text);
  const bool ends_early = parts.whole.empty() || (parts.has_point && parts.fraction.empty());
  if (!parts.rest.empty() || (parts.whole.size() > 1 && parts.whole[0] == '0') ||
      (parts.has_point && (integer_ || parts.whole.empty())) ||
      (parts.has_exponent && (integer_ || bounded_ || ends_early)) ||
      parts.whole.size() > kWholeDigits || parts.exponent.size() > 3 ||
      std::ssize(parts.fraction) > (bounded_ ? kDecimals : kFreeDecimals) ||
      parts.power() + std::ssize(parts.whole) > kLargestExponent) {
    return Fit::none;
  }
  if (!bounded_)
    return ends_early || (parts.has_exponent && parts.exponent.empty()) ? Fit::start : Fit::whole;
  const Fit found = fit_bounds(parts.negative, parts.whole, parts.fraction);
  if (found != Fit::none) return ends_early ? Fit::start : found;
  if (parts.has_point || parts.whole.empty() || parts.whole == "0") return Fit::none;

  // More digits may yet come before the point.
  Fixed size = to_fixed(parts.whole, true);
  Fixed width = kOne;
  for (size_t digits = parts.whole.size(); digits < kWholeDigits; ++digits) {
    size *= 10;
    width *= 10;
    if (parts.negative ? has_multiple(1 - size - width, -size)
                       : has_multiple(size, size + width - 1))
      return Fit::start;
  }
  return Fit::none;
}

}  // namespace clearhead::grammar
