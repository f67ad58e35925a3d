#pragma once

#include <memory>

#include "train/process_group.h"

namespace clearhead::cli {

/// The processes that mpirun started. Without mpirun, or in a build without MPI, a group of one.
std::unique_ptr<ProcessGroup> join_group();

}  // namespace clearhead::cli
