// Sums along one row, for the forward and the backward kernels.
#pragma once

#include <algorithm>
#include <limits>

#include "cpu/vector_math.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {

inline float mean_of(const float* x, int size) {
  Vec sum{};
  for (int i = 0; i < size; i += kBundle) sum += sum_of(load_bundle(x + i, size - i));
  return sum_of_lanes(sum) / static_cast<float>(size);
}

inline float mean_square_around(float mean, const float* x, int size) {
  const auto square = [=](Vec v) { return (v - mean) * (v - mean); };
  Vec sum{};
  for (int i = 0; i < size; i += kBundle)
    sum += sum_of(each(square, load_bundle(x + i, size - i, mean)));
  return sum_of_lanes(sum) / static_cast<float>(size);
}

/// Never −∞, so that subtracting it from a masked score gives −∞ and not NaN.
inline float largest_of(const float* x, int size) {
  Vec largest = splat(std::numeric_limits<float>::lowest());
  for (int i = 0; i < size; i += kBundle)
    largest = max(max_of(load_bundle(x + i, size - i, kMasked)), largest);
  return max_of_lanes(largest);
}

/// Σ e^(x − largest). The terms go to `terms` too, if it is set.
inline double sum_of_exps(const float* x, int size, float largest, float* terms) {
  constexpr int kRun = 1024;  // Summing in runs keeps a whole vocabulary's tail from rounding off.
  double sum = 0;
  for (int first = 0; first < size; first += kRun) {
    Vec sums{};
    for (int i = first; i < std::min(size, first + kRun); i += kBundle) {
      const Bundle exps = exp_below(load_bundle(x + i, size - i, kMasked), largest);
      if (terms != nullptr) store(exps, terms + i, size - i);
      sums += sum_of(exps);
    }
    sum += sum_of_lanes(sums);
  }
  return sum;
}

inline void scale_row(float* x, int size, float factor) {
  for (int i = 0; i < size; i += kLanes) store(load(x + i, size - i) * factor, x + i, size - i);
}

/// x becomes cap · tanh(scale · x / cap). The slopes of the tanh go to `slopes`, if that is set.
inline void soft_cap_row(float* x, int size, float scale, float cap, float* slopes = nullptr) {
  for (int i = 0; i < size; i += kBundle) {
    const Bundle inner =
        each([=](Vec v) { return v * (scale / cap); }, load_bundle(x + i, size - i));
    const Bundle tanh = activate<Activation::tanh>(inner);
    store(each([=](Vec t) { return t * cap; }, tanh), x + i, size - i);
    if (slopes != nullptr) store(each([](Vec t) { return 1 - t * t; }, tanh), slopes + i, size - i);
  }
}

inline void softmax_row(const float* x, int size, float* to) {
  const auto sum = static_cast<float>(sum_of_exps(x, size, largest_of(x, size), to));
  scale_row(to, size, sum == 0 ? 0 : 1 / sum);
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
