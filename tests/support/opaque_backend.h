#pragma once

#include <memory>

#include "ops/backend.h"

namespace clearhead::test {

/// The reference backend, with memory like a GPU's: the host crashes if it touches it, and an
/// operation throws if it is given the host's. For one thread, and for inference only.
std::unique_ptr<Backend> make_opaque_backend();

}  // namespace clearhead::test
