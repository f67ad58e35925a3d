// What Python's str does, on valid UTF-8. Each function charges the budget for its work.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "jinja/value.h"

namespace clearhead::jinja {

inline constexpr size_t kNotFound = std::string_view::npos;

/// The byte offset of `part`, or kNotFound.
size_t find_text(std::string_view text, std::string_view part, size_t from = 0);

/// These remove the characters in `set`, or white space without one.
using CharacterSet = std::optional<std::string_view>;
std::string_view strip_left(std::string_view text, CharacterSet set = {});
std::string_view strip_right(std::string_view text, CharacterSet set = {});
std::string_view strip(std::string_view text, CharacterSet set = {});

/// In these a negative `limit` means no limit.
Values split_at(std::string_view text, std::string_view separator, int64_t limit);
Values split_at_spaces(std::string_view text, int64_t limit);
String replace_text(std::string_view text, std::string_view from, std::string_view to,
                    int64_t limit);

Values split_lines(std::string_view text);
String escape_html(std::string_view text);

}  // namespace clearhead::jinja
