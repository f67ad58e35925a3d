#pragma once

#include <string>

#include "formats/safetensors.h"

namespace clearhead {

/// Reads the f32 arrays of a file that numpy.savez wrote into memory.
TensorIndex read_npz(const std::string& path);

}  // namespace clearhead
