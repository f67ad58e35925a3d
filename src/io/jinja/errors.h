#pragma once

#include <string_view>
#include <utility>

#include "base/error.h"

namespace clearhead::jinja {

/// While rendering: Python would raise here too. The evaluator adds the line.
template <typename... Args>
[[noreturn]] void reject(fmt::format_string<Args...> message, Args&&... args) {
  fail(ErrorKind::invalid_argument, message, std::forward<Args>(args)...);
}

/// While rendering: Python could go on, but this engine cannot.
template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> what, Args&&... args) {
  fail(ErrorKind::unsupported, "clearhead does not support {}",
       fmt::format(what, std::forward<Args>(args)...));
}

[[noreturn]] inline void fail_at(int line, ErrorKind kind, std::string_view message) {
  fail(kind, "line {}: {}", line, message);
}

[[noreturn]] inline void refuse_at(int line, std::string_view what) {
  fail(ErrorKind::unsupported, "line {}: clearhead does not support {}", line, what);
}

}  // namespace clearhead::jinja
