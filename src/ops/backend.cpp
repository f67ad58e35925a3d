#include "ops/backend.h"

#include <algorithm>

namespace clearhead {

void Backend::copy(Tensor from, Tensor to) const {
  for (int row = 0; row < from.rows; ++row) std::copy_n(from.row(row), from.cols, to.row(row));
}

}  // namespace clearhead
