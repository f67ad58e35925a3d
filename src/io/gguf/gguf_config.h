// A GGUF file's metadata, as the settings that a Hugging Face checkpoint would have.
#pragma once

#include <map>
#include <string>

#include "gguf/gguf_file.h"

namespace clearhead {

/// By file name, such as "config.json". Throws for an architecture or a setting that clearhead does
/// not know.
std::map<std::string, Json> gguf_settings(const GgufFile& file);
/// Whether those have that tensor's values, or name it as a module.
bool is_in_settings(const GgufFile& file, const std::string& tensor);

}  // namespace clearhead
