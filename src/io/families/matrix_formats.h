// Which format each of a model's matrices is held in.
#pragma once

#include "families/stored_rows.h"

namespace clearhead {

/// The slot's weights, at `dtype` unless the tensors ask for their own formats. The result refers
/// to `slot` and `parts`.
MatrixSource source_in_format(const Slot& slot, const Parts& parts, const Spec& spec, Dtype dtype,
                              const Backend& backend);

}  // namespace clearhead
