// From a Checkpoint to a model.
#pragma once

#include <memory>

#include "adapters/open_checkpoint.h"
#include "clearhead/model.hpp"
#include "loaded/head_need.h"
#include "ops/backend.h"

namespace clearhead {

Model load_model(Checkpoint& checkpoint, const LoadOptions& options,
                 const std::shared_ptr<const Backend>& backend);
/// Finds or downloads all that loading needs, and checks it, but reads no weights.
Info check_model(Checkpoint& checkpoint, const LoadOptions& options);
/// From the config alone.
Info describe_model(Checkpoint& checkpoint);
/// Throws if the config alone shows that the model lacks that head.
void check_head(Checkpoint& checkpoint, const HeadNeed& need);
Tokenizer load_tokenizer(Checkpoint& checkpoint, const LoadOptions& options);

}  // namespace clearhead
