// What `generate` and `chat` share.
#pragma once

#include "cli/common.h"

namespace clearhead::cli {

void declare_generation(Flags& flags, GenerateOptions& options, int usual_tokens);
/// Refuses values that no model could take.
void check_generation(const GenerateOptions& options);
void write_generation(JsonWriter json, const Generation& result);

}  // namespace clearhead::cli
