#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

#include "clearhead/error.hpp"

namespace clearhead {

template <typename... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> message, Args&&... args) {
  throw Error(kind, fmt::format(message, std::forward<Args>(args)...));
}

/// Reports errno: "cannot write PATH: No space left on device".
[[noreturn]] void fail_errno(std::string_view action, std::string_view path);

/// Throws if a number that a model computed is NaN or infinite.
void require_finite(float value);

/// Quotes untrusted text for a message, cutting it short if it is long.
std::string quote(std::string_view text);

/// "548 MB".
std::string format_bytes(double bytes);

}  // namespace clearhead
