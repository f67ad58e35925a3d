#pragma once

#include <memory>

#include "train/team.h"

namespace clearhead::cli {

/// The processes that mpirun started. Without mpirun, or in a build without MPI, a team of one.
std::unique_ptr<Team> join_team();

}  // namespace clearhead::cli
