// What /v1/completions and /v1/chat/completions may ask for.
#pragma once

#include <string>
#include <vector>

#include "generate/decode_task.h"
#include "serve/call.h"

namespace clearhead::serve {

struct CompletionRequest {
  struct Item {
    Prompt prompt;  ///< For an encoder-decoder, the source.
    GenerationSettings settings;
  };

  bool is_chat = false;
  std::vector<Item> inputs;
  int choices = 1;  ///< For each input.
  bool echo = false;
  std::optional<int> top_logprobs;  ///< Unset if no log-probabilities are wanted.
  bool stream = false;
  bool stream_usage = false;
};

CompletionRequest read_text_request(const Engine& engine, const Json& body, Allowance& allowance);
CompletionRequest read_chat_request(const Engine& engine, const Json& body, Allowance& allowance);

}  // namespace clearhead::serve
