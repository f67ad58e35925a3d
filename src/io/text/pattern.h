#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/json.h"
#include "text/aligned_text.h"

namespace clearhead {

/// Fills an empty list with every match, left to right. Safe on several threads at once.
using Pattern = std::function<void(std::string_view text, std::vector<ByteRange>& matches)>;

/// The size of the match at the start of `text`, or 0 to leave that to the regular expression.
using Shortcut = size_t (*)(std::string_view text);

/// Oniguruma's syntax, which tokenizer files are written for.
Pattern regex_pattern(const std::string& regex, Shortcut shortcut = nullptr);
Pattern literal_pattern(std::string literal);
/// Each character of the class is a match of its own.
Pattern char_pattern(bool (*in_class)(char32_t));
/// From {"String": …} or {"Regex": …}.
Pattern read_pattern(const Json& json);

}  // namespace clearhead
