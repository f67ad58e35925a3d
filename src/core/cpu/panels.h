#pragma once

#include "cpu/multiply.h"
#include "ops/ops.h"

namespace clearhead::cpu::CLEARHEAD_LEVEL {

/// The values of Matrix::layout.
enum MatrixLayout { kInPanels, kInFloatRows };

/// Weights are packed once into panels, [outputs / kPanel][inputs][kPanel], so that the microkernel
/// reads them front to back. Both axes are padded with zeros: the inputs to a whole group.
/// The weights of outlier inputs come first in each panel, as f32, and leave zeros in their place.
class Panels {
 public:
  explicit Panels(const Matrix& matrix)
      : dtype_(matrix.format),
        first_(static_cast<Word*>(const_cast<void*>(matrix.data))),
        outlier_words_(std::ssize(matrix.outliers) * kPanel),
        stride_(outlier_words_ + words(matrix, round_up(matrix.inputs, kGroup))) {}

  [[nodiscard]] std::ptrdiff_t stride() const { return stride_; }
  /// These two are in the panel that holds `output`.
  [[nodiscard]] float* outliers(int output) const { return first_ + output / kPanel * stride_; }
  /// In int4, `input` must be 0.
  [[nodiscard]] Word* at(int output, int input) const {
    return outliers(output) + outlier_words_ + panel_words(dtype_, input);
  }

 private:
  static std::ptrdiff_t words(const Matrix& matrix, int depth) {
    return matrix.quantization ? CodeLayout(matrix.quantization).words(depth / kCodeGroup)
                               : panel_words(matrix.format, depth);
  }

  Dtype dtype_;
  Word* first_;
  std::ptrdiff_t outlier_words_;
  std::ptrdiff_t stride_;
};

/// Copies the weights of one output as f32, from the start of a group on.
void unpack_row(const Matrix& matrix, int output, int first, int count, float* to);

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
