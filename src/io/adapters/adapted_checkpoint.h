#pragma once

#include <memory>

#include "adapters/lora_config.h"
#include "checkpoint/checkpoint.h"
#include "hub/repository.h"

namespace clearhead {

/// `base` as the adapter in `files` changes it. The adapter is checked against the base's config,
/// so one that does not fit is refused before the base's weights download.
std::unique_ptr<Checkpoint> apply_adapter(std::unique_ptr<Checkpoint> base, Repository files,
                                          LoraConfig config, const LoadOptions& options);

}  // namespace clearhead
