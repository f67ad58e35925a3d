#include "generate/turn.h"

#include "base/error.h"
#include "base/string_util.h"

namespace clearhead {

std::string read_content(const Json& content) {
  if (content.is_string()) return content.as_string();
  if (!content.is_array()) content.reject("a string or a list of parts is expected");
  std::vector<std::string> texts;
  for (const Json& part : content.items()) {
    const std::string& type = part["type"].as_string();
    if (type != "text" && !type.ends_with("_text")) part["type"].unsupported("text");
    texts.push_back(part["text"].as_string());
  }
  return join(texts, "\n");
}

std::string read_role(const Json& role) {
  const std::string& name = role.as_string();
  if (name == "developer") return "system";
  if (name != "system" && name != "user" && name != "assistant" && name != "tool")
    role.unsupported("system, developer, user, assistant and tool");
  return name;
}

ToolCall read_tool_call(const Json& function, std::string id) {
  ToolCall call{std::move(id), function["name"].as_string(), "{}"};
  const Json given = function["arguments"];
  if (!given.truthy()) return call;
  try {
    const Json arguments = given.is_string() ? Json::parse_in_order(given.as_string(), "") : given;
    call.arguments = arguments.is_object() ? arguments.dump() : "";
  } catch (const Error&) {
    call.arguments.clear();
  }
  if (call.arguments.empty()) given.reject("the text of a JSON object is expected");
  return call;
}

Turn read_turn(const Json& message) {
  Turn turn{.role = read_role(message["role"]), .call_id = message["tool_call_id"].string_or("")};
  for (const Json& call : message["tool_calls"].items())
    turn.calls.push_back(read_tool_call(call["function"], call["id"].string_or("")));
  if (const Json text = message["reasoning_content"].otherwise(message["reasoning"]);
      text.present())
    turn.reasoning = text.as_string();
  if (message["content"].present() || turn.role != "assistant")
    turn.content = read_content(message["content"]);
  if (message["name"].present()) turn.name = message["name"].as_string();
  return turn;
}

std::string turn_json(const Turn& turn, size_t id_length) {
  const auto id_json = [&](const std::string& id) {
    const std::string padded = std::string(id_length, '0') + id;
    return json_string(id_length == 0 ? id : padded.substr(id.size()));
  };
  std::string text =
      fmt::format(R"({{"role":"{}","content":{})", turn.role, json_string(turn.content));
  if (turn.name) text += R"(,"name":)" + json_string(*turn.name);
  if (turn.reasoning) text += R"(,"reasoning_content":)" + json_string(*turn.reasoning);
  if (turn.role == "tool") text += R"(,"tool_call_id":)" + id_json(turn.call_id);
  std::vector<std::string> calls;
  calls.reserve(turn.calls.size());
  for (const ToolCall& call : turn.calls) {
    calls.push_back(
        fmt::format(R"({{"id":{},"type":"function","function":{{"name":{},"arguments":{}}}}})",
                    id_json(call.id), json_string(call.name), call.arguments));
  }
  if (!calls.empty()) text += R"(,"tool_calls":[)" + join(calls, ",") + "]";
  return text + "}";
}

}  // namespace clearhead
