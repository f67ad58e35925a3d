// exp and the activation functions, a vector at a time, to about one part in ten million.
#pragma once

#include <numbers>

#include "cpu/simd/simd.h"
#include "ops/ops.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {

/// eˣ = 2ⁿ · eʳ with a whole n and a small r. Exactly 1 at 0. It is 0 below −80 and flat above 80,
/// which keeps slow subnormal numbers and infinities out of the results.
inline Vec exp(Vec x) {
  constexpr float kLimit = 80;
  constexpr float kLn2High = 0x1.62e4p-1F;
  constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);

  const Vec bounded = min(splat(kLimit), x);
  const Vec shifted = mul_add(bounded, splat(std::numbers::log2e_v<float>), splat(kRounder));
  const Vec n = shifted - kRounder;
  const Vec r = mul_add(n, splat(-kLn2Low), mul_add(n, splat(-kLn2High), bounded));

  Vec series = mul_add(splat(1.0F / 720), r, splat(1.0F / 120));
  series = mul_add(series, r, splat(1.0F / 24));
  series = mul_add(series, r, splat(1.0F / 6));
  series = mul_add(series, r, splat(0.5F));
  series = mul_add(series, r, splat(1));
  series = mul_add(series, r, splat(1));

  const Vec two_to_n = from_bits((bits_of(shifted) + 127) << 23);
  return x < -kLimit ? Vec{} : series * two_to_n;
}

/// x · Φ(x), with the normal distribution's tail from Abramowitz and Stegun's formula 7.1.26.
inline Vec gelu(Vec x) {
  const Vec distance = abs(x);
  const Vec t = 1 / mul_add(distance, splat(0.3275911F / std::numbers::sqrt2_v<float>), splat(1));
  Vec series = mul_add(splat(1.061405429F / 2), t, splat(-1.453152027F / 2));
  series = mul_add(series, t, splat(1.421413741F / 2));
  series = mul_add(series, t, splat(-0.284496736F / 2));
  series = mul_add(series, t, splat(0.254829592F / 2));
  const Vec tail = series * t * exp(x * x * -0.5F);
  return x * (x < 0 ? tail : 1 - tail);
}

template <Activation kActivation>
inline Vec activate(Vec x) {
  if constexpr (kActivation == Activation::relu) return max(Vec{}, x);
  if constexpr (kActivation == Activation::gelu) return gelu(x);
  if constexpr (kActivation == Activation::silu) return x / (1 + exp(-x));
  if constexpr (kActivation == Activation::tanh) return 2 / (1 + exp(-2 * x)) - 1;
  if constexpr (kActivation == Activation::gelu_tanh) {
    // (1 + tanh u) / 2 = 1 / (1 + e^(−2u)), with u = √(2/π) · (x + 0.044715 x³).
    constexpr float kSlope = -2 * 0.7978845608F;
    return x / (1 + exp(x * mul_add(x * x, splat(kSlope * 0.044715F), splat(kSlope))));
  }
  return x;
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
