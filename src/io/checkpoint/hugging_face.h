#pragma once

#include "checkpoint/checkpoint.h"
#include "hub/repository.h"

namespace clearhead {

/// An empty object if the repository has no such file.
Json optional_json(Repository& repository, const std::string& file);

/// Finds a repository's weights, in one file or in shards, downloading them if need be.
TensorIndex open_weights(Repository& repository);

}  // namespace clearhead
