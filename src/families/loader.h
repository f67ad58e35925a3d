#pragma once

#include <memory>
#include <string>

#include "families/blueprint.h"
#include "formats/safetensors.h"
#include "hub/repository.h"
#include "model/transformer.h"

namespace clearhead {

/// Finds a repository's weights, in one file or in shards, downloading them if need be.
TensorIndex open_weights(Repository& repository);

/// Checks every tensor's name, shape and type, and only then reads them in.
/// `source` names the checkpoint in messages.
Transformer load_transformer(const Blueprint& blueprint, const TensorIndex& tensors,
                             const std::string& source, std::shared_ptr<const Backend> backend);

}  // namespace clearhead
