// From a Checkpoint to a model.
#pragma once

#include <memory>

#include "adapters/open_checkpoint.h"
#include "clearhead/model.hpp"
#include "loaded/drafting.h"
#include "loaded/head_need.h"
#include "ops/backend.h"

namespace clearhead {

/// Its `bytes` are for a model of so many weights.
Precision precision_for(const Checkpoint& checkpoint, const LoadOptions& options,
                        uint64_t weights = 0);
Model load_model(Checkpoint& checkpoint, const LoadOptions& options,
                 const std::shared_ptr<const Backend>& backend, Drafting drafting = {});
/// Finds or downloads all that loading needs, and checks it, but reads no weights.
Info check_model(Checkpoint& checkpoint, const LoadOptions& options);
/// From the config alone.
Info describe_model(Checkpoint& checkpoint, const LoadOptions& options);
/// Throws if the config alone shows that the model lacks that head.
void check_head(Checkpoint& checkpoint, const HeadNeed& need);
Tokenizer load_tokenizer(Checkpoint& checkpoint, const LoadOptions& options);

}  // namespace clearhead
