// What `view` and `serve` share.
#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "cli/common.h"

namespace clearhead::cli {

inline constexpr const char* kLoopback = "127.0.0.1";

void check_port(std::optional<int> port);

/// Set by SIGINT or SIGTERM, once `announce` has been called. A second one ends the process.
const std::atomic<bool>& stop_signalled();

/// Prints the address at which the server is ready.
void announce(const ModelFlags& model, const Origin& origin, const std::string& url);

}  // namespace clearhead::cli
