#pragma once

#include "formats/json.h"
#include "generate/chat_renderer.h"

namespace clearhead {

struct MaskedConversation {
  Encoding tokens;
  std::vector<bool> mask;  ///< For each token, whether the assistant wrote it.
};

/// Writes a conversation through its template. `tools` may be an empty list. Throws if the template
/// would leave out something that is to be learned.
MaskedConversation mask_conversation(const ChatRenderer& chat, const Json& messages,
                                     const Json& tools, const std::vector<int>& end_tokens);

}  // namespace clearhead
