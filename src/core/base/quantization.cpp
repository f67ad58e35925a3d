#include "base/quantization.h"

#include "base/f16.h"

namespace clearhead {

double Quantization::bytes_per_weight() const {
  const double scales = superblocks ? factors() + 4.0 / kSuperblockGroups : 2 * factors();
  return bits / 8.0 + scales / kCodeGroup;
}

void Quantization::dequantize(const QuantizedGroup& group, float* to) const {
  const auto factor = [&](int i) {
    return from_f16(group.scales[i]) * static_cast<float>(group.multiples[i]);
  };
  const float minimum = second == Second::minimum ? factor(1) : 0;
  for (int first = 0; first < kCodeGroup; first += kCodeGroup / 2) {
    const float scale = factor(first > 0 && second == Second::scale ? 1 : 0);
    for (int i = first; i < first + kCodeGroup / 2; ++i)
      to[i] = scale * static_cast<float>(level(group.codes[i])) - minimum;
  }
}

Quantization own_quantization(int bits) {
  // Rotated weights are nearly Gaussian. Lloyd's algorithm gives these levels for such groups, if
  // each may choose the size and the sign of its scale.
  static constexpr LevelTable kGaussian = {-63, -50, -39, -31, -23, -17, -10, -4,
                                           1,   7,   12,  18,  25,  32,  41,  53};
  return {.bits = bits,
          .superblocks = true,
          .table = bits == 4 ? &kGaussian : nullptr,
          .rotated = true};
}

}  // namespace clearhead
