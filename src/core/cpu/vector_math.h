// exp and the activation functions, to about 3e-7 of the result, or of 1 for an activation.
//
// Each is a long chain of dependent instructions. So they work on a Bundle of vectors, a
// step at a time, which gives the processor independent chains to overlap.
#pragma once

#include <numbers>

#include "cpu/simd/simd.h"
#include "ops/ops.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {

inline constexpr int kBundleVecs = 4;
inline constexpr int kBundle = kBundleVecs * kLanes;

struct Bundle {
  Vec v[kBundleVecs];
};

/// Applies `step` to the bundles' vectors, side by side.
template <typename Step, typename... Bundles>
[[gnu::always_inline]] inline Bundle each(Step step, const Bundles&... bundles) {
  return {
      {step(bundles.v[0]...), step(bundles.v[1]...), step(bundles.v[2]...), step(bundles.v[3]...)}};
}

/// Reads at most `count` floats; the other lanes hold `fill`.
[[gnu::always_inline]] inline Bundle load_bundle(const float* from, int count = kBundle,
                                                 float fill = 0) {
  float padded[kBundle];
  if (count < kBundle) [[unlikely]] {
    for (int i = 0; i < kBundle; i += kLanes) store(splat(fill), padded + i);
    from = static_cast<float*>(std::memcpy(padded, from, sizeof(float) * count));
  }
  return {{load(from), load(from + kLanes), load(from + 2 * kLanes), load(from + 3 * kLanes)}};
}

/// Writes at most `count` floats.
[[gnu::always_inline]] inline void store(const Bundle& bundle, float* to, int count = kBundle) {
  float padded[kBundle];
  CLEARHEAD_UNROLL
  for (int i = 0; i < kBundleVecs; ++i)
    store(bundle.v[i], (count < kBundle ? padded : to) + i * kLanes);
  if (count < kBundle) std::memcpy(to, padded, sizeof(float) * count);
}

[[gnu::always_inline]] inline Vec sum_of(const Bundle& b) {
  return (b.v[0] + b.v[1]) + (b.v[2] + b.v[3]);
}

[[gnu::always_inline]] inline Vec max_of(const Bundle& b) {
  return max(max(b.v[0], b.v[1]), max(b.v[2], b.v[3]));
}

/// By Horner's rule, from the highest power down.
template <size_t kTerms>
[[gnu::always_inline]] inline Bundle polynomial(const Bundle& x, const float (&terms)[kTerms]) {
  Bundle sum = each([&](Vec) { return splat(terms[0]); }, x);
  CLEARHEAD_UNROLL
  for (size_t i = 1; i < kTerms; ++i) {
    sum = each([&](Vec so_far, Vec v) { return mul_add(so_far, v, splat(terms[i])); }, sum, x);
  }
  return sum;
}

inline constexpr float kLog2E = std::numbers::log2e_v<float>;
inline constexpr float kMostExponent = 115;

/// 2ˣ = 2ⁿ · 2ʳ with a whole n and a small r, for x up to kMostExponent. It is exactly 1 at 0, and
/// 0 below −kMostExponent, which keeps slow subnormal numbers out of the results.
[[gnu::always_inline]] inline Bundle exp2(const Bundle& x) {
  constexpr float kBiased = kRounder + 127;  // The low bits become a float's exponent.
  constexpr float kMinimaxFit[] = {0.00132647273F, 0.00967151279F, 0.0555073374F,
                                   0.240222421F,   0.693146978F,   1};
  const Bundle n = each([](Vec v) { return v + kBiased; }, x);
  const Bundle r = each([](Vec v, Vec whole) { return v - (whole - kBiased); }, x, n);
  return each(
      [](Vec v, Vec whole, Vec rest) {
        return v < -kMostExponent ? Vec{} : rest * from_bits(bits_of(whole) << 23);
      },
      x, n, polynomial(r, kMinimaxFit));
}

/// The same for any x: it is flat above kMostExponent.
[[gnu::always_inline]] inline Bundle bounded_exp2(const Bundle& x) {
  return exp2(each([](Vec v) { return min(splat(kMostExponent), v); }, x));
}

/// e^(x − largest).
[[gnu::always_inline]] inline Bundle exp_below(const Bundle& x, float largest) {
  return exp2(each([=](Vec v) { return (v - largest) * kLog2E; }, x));
}

/// |x|, up to where the normal distribution's tail is under 1e-28.
[[gnu::always_inline]] inline Bundle distance_from_zero(const Bundle& x) {
  return each([](Vec v) { return min(splat(12), abs(v)); }, x);
}

/// Φ(−distance), as 2 to a polynomial.
[[gnu::always_inline]] inline Bundle normal_tail(const Bundle& distance) {
  constexpr float kMinimaxFit[] = {3.17744781e-5F, -7.5691206e-4F, 8.03696082e-3F, -0.0533373805F,
                                   -0.458834349F,  -1.1511771F,    -0.99999633F};
  return exp2(polynomial(distance, kMinimaxFit));
}

/// x · Φ(x) = max(x, 0) − |x| · Φ(−|x|).
[[gnu::always_inline]] inline Bundle gelu(const Bundle& x) {
  const Bundle distance = distance_from_zero(x);
  return each([](Vec v, Vec away, Vec tail) { return mul_add(-away, tail, max(Vec{}, v)); }, x,
              distance, normal_tail(distance));
}

template <Activation kActivation>
[[gnu::always_inline]] inline Bundle activate(const Bundle& x) {
  const auto over_one_plus = [](Vec v, Vec power) { return v / (1 + power); };
  if constexpr (kActivation == Activation::relu)
    return each([](Vec v) { return max(Vec{}, v); }, x);
  if constexpr (kActivation == Activation::gelu) return gelu(x);
  if constexpr (kActivation == Activation::silu) {
    return each(over_one_plus, x, bounded_exp2(each([](Vec v) { return v * -kLog2E; }, x)));
  }
  if constexpr (kActivation == Activation::tanh) {
    return each([](Vec power) { return 2 / (1 + power) - 1; },
                bounded_exp2(each([](Vec v) { return v * (-2 * kLog2E); }, x)));
  }
  if constexpr (kActivation == Activation::gelu_tanh) {
    // (1 + tanh u) / 2 = 1 / (1 + e^(−2u)), with u = √(2/π) · (x + 0.044715 x³).
    constexpr float kSlope = -2 * 0.7978845608F * kLog2E;
    const auto exponent = [](Vec v) {
      return v * mul_add(v * v, splat(kSlope * 0.044715F), splat(kSlope));
    };
    return each(over_one_plus, x, bounded_exp2(each(exponent, x)));
  }
  return x;
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
