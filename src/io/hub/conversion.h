#pragma once

#include <optional>
#include <string>

#include "hub/client.h"

namespace clearhead {

/// The commit of the open pull request in which the Hub's converter adds safetensors to `commit`.
/// The rules are transformers', but no conversion is ever started.
std::optional<std::string> find_conversion(HubClient& client, const std::string& commit);

}  // namespace clearhead
