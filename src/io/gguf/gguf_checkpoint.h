#pragma once

#include "checkpoint/checkpoint.h"

namespace clearhead {

/// `name` is FILE.gguf, or a repository or folder with :QUANTIZATION or :FILE.gguf after it. Of a
/// model in several files, any may be named.
std::unique_ptr<Checkpoint> gguf_checkpoint(const std::string& name, const LoadOptions& options);

}  // namespace clearhead
