#pragma once

#include "grammar/grammar.h"
#include "serve/chat/chat_prompt.h"

namespace clearhead::serve {

/// What a reply may be: free reasoning, and then an answer that fits the schema, or calls that fit
/// their tools. Null if nothing is to be enforced.
std::shared_ptr<const grammar::Grammar> make_reply_grammar(const ChatDialect& dialect,
                                                           const Conversation& conversation,
                                                           ChatPrompt::Reasoning reasoning,
                                                           const TextPipeline& tokenizer);

}  // namespace clearhead::serve
