// A chat message: read as OpenAI's API spells it, and written as templates expect it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/json.h"

namespace clearhead {

struct ToolCall {
  std::string id;
  std::string name;
  std::string arguments;  ///< The text of a JSON object.
};

struct Turn {
  std::string role;  ///< system, user, assistant or tool.
  std::string content = {};
  std::optional<std::string> name = {};
  std::optional<std::string> reasoning = {};
  std::vector<ToolCall> calls = {};
  std::string call_id = {};  ///< Of the call that a tool answers.
};

/// Those that `read_turn` reads, with spaces between.
inline constexpr const char* kTurnKeys =
    "role content name tool_calls tool_call_id reasoning reasoning_content";

/// A string, or a list of parts with text.
std::string read_content(const Json& content);
/// "developer" becomes "system".
std::string read_role(const Json& role);
/// From an object with `name` and `arguments`.
ToolCall read_tool_call(const Json& function, std::string id);
Turn read_turn(const Json& message);

/// A JSON object. If `id_length` is not 0, ids of calls are padded or cut to it.
std::string turn_json(const Turn& turn, size_t id_length = 0);

}  // namespace clearhead
