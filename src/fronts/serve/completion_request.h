// What the routes that write text may ask for.
#pragma once

#include <string>
#include <vector>

#include "generate/decode_task.h"
#include "serve/call.h"
#include "serve/chat/reply_parser.h"

namespace clearhead::serve {

struct CompletionRequest {
  struct Item {
    Prompt prompt;  ///< For an encoder-decoder, the source.
    GenerationSettings settings;
  };

  bool is_chat = false;
  bool continues = false;  ///< In a chat, the text goes on from the last message's.
  ReplyParser::Setup reply = {};
  std::vector<Item> inputs;
  int choices = 1;  ///< For each input.
  bool echo = false;
  std::optional<int> top_logprobs;  ///< Unset if no log-probabilities are wanted.
  bool stream = false;
  bool stream_usage = false;
};

CompletionRequest read_text_request(const Engine& engine, const Json& body, Allowance& allowance);
CompletionRequest read_chat_request(const Engine& engine, const Json& body, Allowance& allowance);
/// Completes `request` with the conversation's prompt, and with the body's sampling fields.
/// `limit_name` is its name for the most new tokens.
void add_conversation(CompletionRequest& request, const Engine& engine, Conversation conversation,
                      const Json& body, const std::string& limit_name, Allowance& allowance);
/// The names of those fields, and of others that all these routes take, with spaces between.
std::string sampling_fields();

}  // namespace clearhead::serve
