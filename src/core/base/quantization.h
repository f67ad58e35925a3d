// Weights as small integer codes, in groups that each have a scale. GGUF's quantised types and our
// own int4 are all cases of this one scheme.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace clearhead {

/// Neighbouring weights of one output that share a scale.
inline constexpr int kCodeGroup = 32;
/// Neighbouring groups whose scales may be multiples of one number.
inline constexpr int kSuperblockGroups = 8;

/// One group, unpacked. Its two factors are scales[i] · multiples[i].
struct QuantizedGroup {
  std::array<uint8_t, kCodeGroup> codes;
  std::array<uint16_t, 2> scales;   ///< f16
  std::array<int8_t, 4> multiples;  ///< The last two are padding.
};

/// What the 16 codes of a non-uniform type stand for.
using LevelTable = std::array<int8_t, 16>;

/// A weight is its group's first factor times its code's level.
struct Quantization {
  /// What the second factor does.
  enum class Second : uint8_t {
    unused,
    minimum,  ///< It is subtracted from each weight. A code is then its own level.
    scale,    ///< It takes the first one's place in the second half of the group.
  };

  int bits = 0;  ///< Of a code: 4, 5, 6 or 8. 0 if the weights are not held in this way.
  Second second = Second::unused;
  bool superblocks = false;  ///< Without them each group has its own scales, and multiples are 1.
  const LevelTable* table = nullptr;  ///< Without one, the levels are whole numbers around 0.
  bool rotated = false;               ///< Each group went through a Hadamard matrix first.

  explicit operator bool() const { return bits > 0; }
  bool operator==(const Quantization&) const = default;

  /// The code whose level is 0, unless there is a table.
  [[nodiscard]] int zero() const { return second == Second::minimum ? 0 : 1 << (bits - 1); }
  [[nodiscard]] int level(int code) const {
    return table != nullptr ? (*table)[code] : code - zero();
  }
  [[nodiscard]] int lowest_level() const { return level(0); }
  [[nodiscard]] int highest_level() const { return level((1 << bits) - 1); }
  [[nodiscard]] int largest_level() const { return std::max(-lowest_level(), highest_level()); }
  [[nodiscard]] int factors() const { return second == Second::unused ? 1 : 2; }
  [[nodiscard]] double bytes_per_weight() const;

  /// Writes the group's kCodeGroup weights, still rotated if it was.
  void dequantize(const QuantizedGroup& group, float* to) const;
};

/// The format that `dtype=int4` gives a matrix, at 4, 5 or 6 bits.
Quantization own_quantization(int bits);

}  // namespace clearhead
