// What a chat request says, whichever route it came by.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "generate/turn.h"

namespace clearhead::serve {

inline constexpr size_t kMaxMessages = 4096;

struct Tool {
  std::string name;
  std::string definition;  ///< As a template takes it: {"type": "function", "function": {…}}.
  Json parameters;
  bool strict = false;
};

struct Conversation {
  enum class Choice { free, required, named };

  std::string param;  ///< The request's name for the turns.
  std::vector<Turn> turns = {};
  std::vector<Tool> tools = {};  ///< Empty if none may be called.
  Choice choice = Choice::free;
  size_t named = 0;
  bool parallel = true;
  std::optional<Json> schema = {};  ///< For the answer.
  std::string variables = {};       ///< A JSON object for the template, or "".
  bool continues = false;           ///< The reply goes on from the last turn.
  bool truncate = false;
  bool separates_reasoning = false;
  bool skips_reasoning = false;
};

/// A `response_format`, or the Responses API's flatter `text.format`. Plain text has no schema.
std::optional<Json> read_answer_schema(const Json& format);
/// Reads `tools`, `tool_choice` and `parallel_tool_calls`, in either API's spelling.
void read_tools(const Json& body, Conversation& conversation);
void read_reasoning_effort(const Json& effort, Conversation& conversation);

/// From a request to /v1/chat/completions.
Conversation read_conversation(const Json& body);

}  // namespace clearhead::serve
