#pragma once

#include "serve/chat/dialect.h"

namespace clearhead::serve {

struct ChatPrompt {
  /// Where the prompt leaves the model's reasoning.
  enum class Reasoning { ahead, begun, over };

  std::vector<int> ids;
  Reasoning reasoning = Reasoning::over;
};

/// Through the checkpoint's template. What that has no place for is written into the messages.
/// A prompt of over `limit` tokens is refused. If the conversation may be truncated, its oldest
/// turns are dropped until `reply_tokens` more fit as well.
ChatPrompt write_chat_prompt(const ChatDialect& dialect, const Conversation& conversation,
                             int limit, int reply_tokens);

}  // namespace clearhead::serve
