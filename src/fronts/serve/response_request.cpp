#include "serve/response_request.h"

#include "serve/fields.h"

namespace clearhead::serve {
namespace {

/// An assistant's reasoning, text and calls are items apart, but one turn.
void add_item(const Json& item, std::vector<Turn>& turns) {
  const std::string type = item["type"].string_or("message");
  const auto own_turn = [&](bool may_have_text) -> Turn& {
    const bool goes_on =
        !turns.empty() && turns.back().role == "assistant" &&
        (may_have_text || (turns.back().content.empty() && turns.back().calls.empty()));
    return goes_on ? turns.back() : turns.emplace_back(Turn{"assistant"});
  };
  if (type == "message") {
    const std::string role = read_role(item["role"]);
    Turn& turn = role == "assistant" ? own_turn(false) : turns.emplace_back(Turn{role});
    turn.content = read_content(item["content"]);
  } else if (type == "function_call") {
    own_turn(true).calls.push_back(read_tool_call(item, item["call_id"].string_or("")));
  } else if (type == "function_call_output") {
    turns.push_back({.role = "tool",
                     .content = read_content(item["output"]),
                     .call_id = item["call_id"].string_or("")});
  } else if (type == "reasoning") {
    if (item["content"].truthy()) own_turn(false).reasoning = read_content(item["content"]);
  } else {
    item["type"].unsupported("message, function_call, function_call_output and reasoning");
  }
}

}  // namespace

CompletionRequest read_response_request(const Engine& engine, const Json& body,
                                        Allowance& allowance) {
  for (const char* name : {"previous_response_id", "conversation"}) {
    if (body[name].present())
      body[name].reject("this server stores nothing; send the whole conversation in input",
                        ErrorKind::unsupported);
  }
  for (const auto& [of_chat, own] : {std::pair("max_tokens", "max_output_tokens"),
                                     {"messages", "input"},
                                     {"response_format", "text.format"}}) {
    if (body[of_chat].present()) body[of_chat].reject(fmt::format("this route calls it {}", own));
  }
  refuse_unknown(body,
                 sampling_fields() +
                     " input instructions max_output_tokens text tools tool_choice "
                     "parallel_tool_calls reasoning truncation include background top_logprobs "
                     "chat_template_kwargs");
  refuse_unknown(body["text"], "format verbosity");
  refuse_unknown(body["reasoning"], "effort summary");
  require_neutral(body["text"]["verbosity"], {R"("medium")"});
  require_neutral(body["include"], {"[]", R"(["reasoning.encrypted_content"])"});
  require_neutral(body["background"], {"false"});
  require_neutral(body["top_logprobs"], {"0"});
  require_neutral(body["truncation"], {R"("auto")", R"("disabled")"});

  Conversation conversation{
      .param = "input",
      .schema = read_answer_schema(body["text"]["format"]),
      .truncate = body["truncation"].string_or(engine.settings.truncate ? "auto" : "") == "auto",
      .separates_reasoning = true};
  std::vector<Turn>& turns = conversation.turns;
  const Json input = body["input"];
  if (input.is_string()) {
    turns.push_back({"user", input.as_string()});
  } else {
    for (const Json& item : items_up_to(input, "input", kMaxMessages)) add_item(item, turns);
  }
  if (turns.empty()) input.reject("a text, or a list of one message or more, is expected");
  if (body["instructions"].truthy())
    turns.insert(turns.begin(), {"system", body["instructions"].as_string()});
  read_tools(body, conversation);
  read_reasoning_effort(body["reasoning"]["effort"], conversation);

  CompletionRequest request{.stream = body["stream"].bool_or(false)};
  add_conversation(request, engine, std::move(conversation), body, "max_output_tokens", allowance);
  return request;
}

}  // namespace clearhead::serve
