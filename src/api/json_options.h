// Options that the server and the browser both take as JSON.
#pragma once

#include <string_view>

#include "clearhead/hooks.hpp"
#include "formats/json.h"

namespace clearhead {

/// Refuses any field that is not null and not among the space-separated `known`. To ignore it might
/// give another answer than was asked for.
void refuse_unknown(const Json& object, std::string_view known);
/// A name, or {hook, heads, positions}.
Hook read_hook(const Json& entry);
/// {op, hook, heads, positions, value}.
Edit read_edit(const Json& entry);

}  // namespace clearhead
