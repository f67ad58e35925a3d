#pragma once

#include "jinja/syntax.h"

namespace clearhead::jinja {

/// Does what Jinja's compiler does before anything is rendered.
///
/// It refuses unknown filters and tests, but leaves those under an `if` until they are reached,
/// and it rejects a `break` outside a loop. It also fills in `Block::hidden`: when the first thing
/// that a scope does with a name is to set it, the loops and macros that run before then find it
/// undefined, and do not see the caller's variable of that name.
void check(Block& program);

}  // namespace clearhead::jinja
