// What training tools leave in the names of a checkpoint's tensors.
#pragma once

#include <string>

#include "formats/safetensors.h"

namespace clearhead {

/// Throws if an adapter's tensors lie among the model's own, where they would be left unused.
void refuse_adapter_tensors(const TensorIndex& tensors, const std::string& source);
/// Those of DataParallel, torch.compile, FSDP and checkpointing, at any depth.
void remove_wrapper_names(TensorIndex& tensors, const std::string& source);
/// For a model that was saved as a member of another module, such as Lightning's "model.". The
/// member is found by `landmark`, a tensor's name, with or without the family's `prefix`. Nothing
/// changes unless there is exactly one.
void remove_outer_name(TensorIndex& tensors, const std::string& prefix,
                       const std::string& landmark);

}  // namespace clearhead
