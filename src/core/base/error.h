#pragma once

#include <fmt/format.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/function_ref.h"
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

/// A front's own way to write an option, such as --truncate. `value` may be empty. If it returns
/// nothing, the message keeps the option as it is.
using OptionSpeller =
    FunctionRef<std::optional<std::string>(std::string_view name, std::string_view value)>;
/// Rewrites each `name` or `name=value` in a message, except in the user's own quoted text.
std::string spell_options(std::string_view message, OptionSpeller spell);

/// The option as a command line has it: --top-k, --truncate, --no-bias or --by position.
std::string as_flag(std::string_view name, std::string_view value);
/// The option as a Python call has it: `top_k`, truncate=True, layer=[4,5] or by="position".
std::string as_keyword(std::string_view name, std::string_view value);

/// "548 MB".
std::string format_bytes(double bytes);

}  // namespace clearhead
