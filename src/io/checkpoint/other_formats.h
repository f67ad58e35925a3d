// Ways to store a model that clearhead does not read. Each is refused by name, with the way to
// convert it.
#pragma once

#include <optional>
#include <string>

#include "hub/repository.h"

namespace clearhead {

/// Whether a model's name is that of a GGUF file, or has the form REPO:Q4_K_M.
bool is_gguf_name(const std::string& name);
/// Throws if it is. For what needs Hugging Face's files.
void refuse_gguf_name(const std::string& name);
/// The path of adapter_config.json, if there is a PEFT adapter, which transformers would apply.
std::optional<std::string> find_adapter_config(Repository& repository);
/// Throws if there is one. For training, which reads a repository's own weights.
void refuse_adapter(Repository& repository);
/// For a repository that lacks a file which it needs: throws if it holds another format.
void refuse_other_formats(Repository& repository);

}  // namespace clearhead
