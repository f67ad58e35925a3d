#pragma once

#include <string>
#include <string_view>

namespace clearhead {

/// Throws if a file that starts with these bytes has a known binary format. The message names the
/// format, and the way to get its text out.
void refuse_binary_format(const std::string& path, std::string_view start);

/// Throws if the bytes have more control codes than text has, in any encoding but UTF-16 and 32.
void refuse_binary_data(const std::string& path, std::string_view start);

}  // namespace clearhead
