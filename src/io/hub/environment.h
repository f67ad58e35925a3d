// The variables that huggingface_hub reads, under their present names and their older ones.
#pragma once

#include <string>

namespace clearhead {

struct HubToken {
  std::string value;   ///< Empty if there is none.
  std::string source;  ///< The variable or file that holds it, for messages.
};

std::string hub_cache_root();
HubToken hub_token();
bool hub_is_offline();
bool hub_avoids_symlinks();

}  // namespace clearhead
