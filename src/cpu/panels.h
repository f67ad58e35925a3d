// Weights are packed once into panels, [outputs / kPanel][inputs][kPanel], so that the microkernel
// reads them front to back. Both axes are padded with zeros: the inputs to a whole group.
#pragma once

#include "cpu/multiply.h"
#include "ops/ops.h"

namespace clearhead::cpu::CLEARHEAD_LEVEL {

/// The values of Matrix::layout.
enum MatrixLayout { kInPanels, kInFloatRows };

inline std::ptrdiff_t panel_stride(Dtype dtype, int inputs) {
  return panel_words(dtype, round_up(inputs, kGroup));
}

/// Where the panel that holds `output` reaches `input`.
inline const Word* panel_at(Dtype dtype, const Matrix& matrix, int output, int input) {
  return static_cast<const Word*>(matrix.data) +
         output / kPanel * panel_stride(dtype, matrix.inputs) + panel_words(dtype, input);
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
