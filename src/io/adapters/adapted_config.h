// The config.json of a model with an adapter. PEFT saves none, so it is worked out from the base's.
#pragma once

#include <string>

#include "adapters/adapter_tensors.h"

namespace clearhead {

/// With the class whose name ends in `task_class`, unless that is empty.
Json config_for_task(const Json& base, const std::string& task_class);

/// With the sizes of the embedding table and the classifier that the adapter saved. `own` is a
/// config.json beside the adapter, or empty; its labels outrank the base's.
Json config_for_tensors(const Json& config, const AdapterTensors& tensors, const Json& own);

}  // namespace clearhead
