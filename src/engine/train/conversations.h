#pragma once

#include "generate/chat_renderer.h"
#include "train/examples.h"

namespace clearhead {

/// The column that holds conversations, if the file is a table that shows one.
std::optional<std::string> find_messages_column(const std::string& path,
                                                const TrainOptions& settings);

/// Each goes through the template, and only the assistant's tokens are targets. `end_tokens` are
/// those at which the model stops writing.
std::vector<Example> read_conversations(const std::string& path, const TrainOptions& settings,
                                        const ChatRenderer& chat,
                                        const std::vector<int>& end_tokens);

}  // namespace clearhead
