#include "serve/chat/conversation.h"

#include <algorithm>

#include "base/error.h"
#include "base/string_util.h"
#include "serve/fields.h"

namespace clearhead::serve {
namespace {

constexpr size_t kMaxTools = 512;

Tool read_tool(const Json& tool) {
  static const Json kNoParameters = Json::parse(R"({"properties": {}})", "");
  if (tool["type"].as_string() != "function") tool["type"].unsupported("function");
  const bool is_flat = !tool["function"].present() && tool["name"].present();
  const Json function = is_flat ? tool : tool["function"];
  if (function["name"].as_string().empty()) function["name"].reject("a name is expected");
  std::vector<std::string> members;
  if (is_flat) {
    tool.for_each_member([&](const std::string& key, const Json& value) {
      if (key != "type") members.push_back(json_string(key) + ":" + value.dump());
    });
  }
  return {function["name"].as_string(),
          is_flat ? R"({"type":"function","function":{)" + join(members, ",") + "}}" : tool.dump(),
          function["parameters"].otherwise(kNoParameters), function["strict"].bool_or(false)};
}

Turn read_message(const Json& message) {
  refuse_unknown(message, std::string(kTurnKeys) + " annotations parsed");
  if (read_role(message["role"]) != "assistant") require_neutral(message["tool_calls"], {"[]"});
  return read_turn(message);
}

}  // namespace

std::optional<Json> read_answer_schema(const Json& format) {
  static const Json kAnyObject = Json::parse(R"({"type": "object"})", "");
  if (!format.present()) return std::nullopt;
  const std::string& type = format["type"].as_string();
  refuse_unknown(
      format, type == "json_schema" ? "type json_schema name description schema strict" : "type");
  if (type == "text") return std::nullopt;
  if (type == "json_object") return kAnyObject;
  if (type != "json_schema") format["type"].unsupported("text, json_object and json_schema");
  refuse_unknown(format["json_schema"], "name description schema strict");
  const Json schema = format["json_schema"].otherwise(format)["schema"];
  if (!schema.present()) schema.reject("a JSON Schema is expected");
  return schema;
}

void read_tools(const Json& body, Conversation& conversation) {
  std::vector<Tool>& tools = conversation.tools;
  for (const Json& given : items_up_to(body["tools"], "tools", kMaxTools)) {
    Tool tool = read_tool(given);
    if (std::ranges::count(tools, tool.name, &Tool::name) > 0)
      given.reject("an earlier tool has that name too");
    tools.push_back(std::move(tool));
  }
  conversation.parallel = body["parallel_tool_calls"].bool_or(true);
  conversation.separates_reasoning |= !tools.empty();

  const Json choice = body["tool_choice"];
  if (choice.is_object()) {
    if (choice["type"].as_string() != "function") choice["type"].unsupported("function");
    const Json name = choice["function"].otherwise(choice)["name"];
    conversation.choice = Conversation::Choice::named;
    conversation.named = std::ranges::find(tools, name.as_string(), &Tool::name) - tools.begin();
    if (conversation.named == tools.size()) name.reject("no tool has that name");
  } else if (const std::string word = choice.string_or("auto"); word == "required") {
    if (tools.empty()) choice.reject("there are no tools");
    conversation.choice = Conversation::Choice::required;
  } else if (word == "none") {
    tools.clear();
  } else if (word != "auto") {
    choice.unsupported("auto, none, required, or a function");
  }
}

void read_reasoning_effort(const Json& effort, Conversation& conversation) {
  require_neutral(effort, {R"("none")"});
  conversation.skips_reasoning = effort.present();
}

Conversation read_conversation(const Json& body) {
  Conversation conversation{.param = "messages"};
  for (const Json& message : items_up_to(body["messages"], "messages", kMaxMessages))
    conversation.turns.push_back(read_message(message));
  if (conversation.turns.empty())
    body["messages"].reject("a list of one message or more is expected");
  conversation.schema = read_answer_schema(body["response_format"]);
  conversation.separates_reasoning = conversation.schema.has_value();
  read_tools(body, conversation);
  read_reasoning_effort(body["reasoning_effort"], conversation);

  const Json continues = body["continue_final_message"];
  conversation.continues = continues.bool_or(false);
  require_neutral(body["add_generation_prompt"], {conversation.continues ? "false" : "true"});
  if (!conversation.continues) return conversation;
  const Turn& last = conversation.turns.back();
  if (last.role != "assistant" || !last.calls.empty())
    continues.reject("the last message is not an assistant's text");
  if (conversation.schema || conversation.choice != Conversation::Choice::free)
    continues.reject("a schema or a required call holds for a whole message; leave one out");
  return conversation;
}

}  // namespace clearhead::serve
