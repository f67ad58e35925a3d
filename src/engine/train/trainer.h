#pragma once

#include <memory>
#include <string>

#include "clearhead/training.hpp"
#include "ops/backend.h"
#include "train/process_group.h"

namespace clearhead {

/// A whole run, from the user's file to the saved folder. Only the group's leader writes.
Evaluation run_training(const std::string& file, const std::string& folder,
                        const TrainOptions& options, const std::shared_ptr<const Backend>& backend,
                        const ProcessGroup& group);

}  // namespace clearhead
