#pragma once

#include "base/memory.h"

namespace clearhead {

/// Like allocate_host, but a large block that is freed is pooled for the next request of its size.
/// Fresh pages can cost more than the arithmetic that fills them, above all in a virtual machine.
/// At most 512 MB, or a thirty-second of the machine's memory, is pooled.
Buffer allocate_recycled(size_t bytes, bool zeroed);

}  // namespace clearhead
