// How a slot's numbers lie in a checkpoint's tensors.
#pragma once

#include <vector>

#include "families/plan.h"
#include "formats/safetensors.h"

namespace clearhead {

/// One for each of the slot's parts; none if the checkpoint may go without it, and does.
using Parts = std::vector<const StoredTensor*>;

/// Of all its parts.
int count_rows(const Slot& slot);
/// Where a row of the slot lies among those of its parts, taken one below the other.
uint64_t stored_row(const Slot& slot, uint64_t row);
/// The result refers to both arguments.
MatrixSource matrix_source(const Slot& slot, const Parts& parts);
std::vector<float> read_vector(const Slot& slot, const Parts& parts);

}  // namespace clearhead
