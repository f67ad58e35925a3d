// IEEE half precision, which files and the scales of quantised weights use.
#pragma once

#include <bit>
#include <cstdint>

namespace clearhead {

inline constexpr uint16_t kF16Exponent = 0x7C00U;  ///< All of it is set in infinities and NaNs.
inline constexpr uint16_t kF16Sign = 0x8000U;

inline float from_f16(uint16_t bits) {
  // Moved into place, the exponent is too small by 127 − 15; that holds for subnormals too.
  const uint32_t magnitude = (bits & 0x7FFFU) << 13U;
  const float value = (bits & kF16Exponent) == kF16Exponent
                          ? std::bit_cast<float>(magnitude | 0x7F800000U)
                          : std::bit_cast<float>(magnitude) * 0x1p112F;
  return (bits & kF16Sign) != 0 ? -value : value;
}

/// The least f16 that is no smaller than `value`, which lies between 0 and 65504.
inline uint16_t to_f16_upwards(float value) {
  return static_cast<uint16_t>((std::bit_cast<uint32_t>(value * 0x1p-112F) + 0x1FFFU) >> 13U);
}

}  // namespace clearhead
