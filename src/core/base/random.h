// Random numbers that are a function of a key. There is no state to save, and any thread or machine
// can make any of them.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <string_view>

namespace clearhead {

class RandomKey {
 public:
  explicit RandomKey(uint64_t seed = 0) : bits_(seed) {}

  /// An unrelated key for each part, by the mixing step of SplitMix64.
  [[nodiscard]] RandomKey operator[](uint64_t part) const {
    return RandomKey(mix(mix(bits_ + kGoldenStep) + part * kGoldenStep));
  }
  [[nodiscard]] RandomKey named(std::string_view name) const {
    RandomKey key = *this;
    for (const char c : name) key = key[static_cast<unsigned char>(c)];
    return key;
  }

  [[nodiscard]] uint64_t bits() const { return bits_; }
  [[nodiscard]] uint64_t below(uint64_t count) const { return bits_ % count; }
  /// From 0 up to 1.
  [[nodiscard]] double uniform() const { return static_cast<double>(bits_ >> 11U) * 0x1p-53; }
  /// From the standard normal distribution, by the method of Box and Muller.
  [[nodiscard]] float normal() const {
    const float radius = (static_cast<float>(bits_ >> 40U) + 1) * 0x1p-24F;
    const float angle = static_cast<float>(bits_ & 0xFFFFFFU) * 0x1p-24F;
    return std::sqrt(-2 * std::log(radius)) * std::cos(2 * std::numbers::pi_v<float> * angle);
  }

 private:
  static constexpr uint64_t kGoldenStep = 0x9E3779B97F4A7C15;

  static uint64_t mix(uint64_t x) {
    x = (x ^ (x >> 30U)) * 0xBF58476D1CE4E5B9;
    x = (x ^ (x >> 27U)) * 0x94D049BB133111EB;
    return x ^ (x >> 31U);
  }

  uint64_t bits_;
};

/// Hashes 32 bits, or each lane of a vector of them, in place.
template <typename Bits>
[[gnu::always_inline]] inline void scramble(Bits& x) {
  x = (x ^ (x >> 16U)) * 0x7FEB352DU;
  x = (x ^ (x >> 15U)) * 0x846CA68BU;
  x = x ^ (x >> 16U);
}

}  // namespace clearhead
