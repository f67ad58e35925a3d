#pragma once

#include <string>
#include <vector>

namespace clearhead {

/// Every file that a training run writes in `folder`, or that would be read as part of its model if
/// an older one left it behind. They are replaced together, and the weights come first.
std::vector<std::string> model_folder_paths(const std::string& folder);

/// Notes those files, and any shards, as this thread's inputs.
void note_model_files(const std::string& folder);

}  // namespace clearhead
