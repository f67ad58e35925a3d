#pragma once

#include <memory>
#include <string>

#include "checkpoint/checkpoint.h"

namespace clearhead {

/// `name` is FOLDER, NAME or NAME@REVISION, of a model or of an adapter. It follows
/// `options.adapter` too.
std::unique_ptr<Checkpoint> open_checkpoint(const std::string& name, const LoadOptions& options);

}  // namespace clearhead
