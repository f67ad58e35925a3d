#pragma once

#include "checkpoint/checkpoint.h"
#include "hub/repository.h"

namespace clearhead {

/// Opens a repository, and enters the subfolder if sentence-transformers saved the model in one.
Repository open_repository(const std::string& name, const LoadOptions& options);

/// The model in the repository. An adapter beside it is left to the caller.
std::unique_ptr<Checkpoint> hugging_face_checkpoint(Repository repository);

/// The model's config.json. If there is none, the error says what the repository holds instead.
Json read_model_config(Repository& repository);

/// An empty object if the repository has no such file.
Json optional_json(Repository& repository, const std::string& file);

/// Finds a repository's weights, in one file or in shards, downloading them if need be. It
/// refuses a repository that has an adapter.
TensorIndex open_weights(Repository& repository);

}  // namespace clearhead
