#pragma once

#include <string>
#include <string_view>

#include "formats/file.h"

namespace clearhead {

bool is_hex(std::string_view text, size_t digits);

/// Whether a file has the Hub's etag: SHA-256 for a large file, git's blob SHA-1 for a small one.
bool matches_etag(const File& file, const std::string& etag);

}  // namespace clearhead
