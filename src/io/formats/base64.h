#pragma once

#include <string>
#include <string_view>

namespace clearhead {

std::string base64(std::string_view bytes);

}  // namespace clearhead
