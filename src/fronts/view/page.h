#pragma once

#include <span>
#include <string>
#include <string_view>

namespace clearhead::viewer {

struct Asset {
  std::string_view name;  ///< Its path under viewer/.
  std::string_view content;
};
/// The files in viewer/, which the build puts into the library.
std::span<const Asset> assets();

/// The whole viewer as one HTML file, with `json` for its scripts to read.
std::string assemble_page(std::string_view json);

}  // namespace clearhead::viewer
