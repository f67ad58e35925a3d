#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace clearhead {

/// Without ASCII white space at either end.
std::string_view trim(std::string_view text);
/// Every piece between separators, empty ones too.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
std::string ascii_lower(std::string_view text);

/// These read the whole text or nothing, whatever the locale.
std::optional<long long> parse_integer(std::string_view text);
std::optional<double> parse_number(std::string_view text);
/// As parse_number, but it also reads "inf" and "nan".
std::optional<double> parse_double(std::string_view text);

/// Whether `text` fits `pattern`, in which * stands for any run of characters.
bool matches_glob(std::string_view pattern, std::string_view text);
/// The candidate that is the fewest edits away, for "did you mean".
std::string nearest(std::string_view text, const std::vector<std::string>& candidates);

}  // namespace clearhead
