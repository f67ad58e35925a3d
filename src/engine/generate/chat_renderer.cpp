#include "generate/chat_renderer.h"

#include "base/error.h"
#include "base/string_util.h"

namespace clearhead {
namespace {

/// Empty unless tokenizer_config.json lists one of that name.
std::string listed_template(const TokenizerFiles& tokenizer, std::string_view name) {
  const Json setting = tokenizer.config["chat_template"];
  if (!setting.is_array()) return "";
  for (const Json& entry : setting.items()) {
    if (entry["name"].as_string() == name) return entry["template"].as_string();
  }
  return "";
}

std::string find_template(const TokenizerFiles& tokenizer, const std::optional<std::string>& own,
                          const std::string& model_name) {
  const Json sanitizes = tokenizer.config["sanitize_control_tokens"];
  if (sanitizes.truthy()) sanitizes.unsupported("false");
  if (own) return *own;
  if (const Json setting = tokenizer.config["chat_template"]; setting.is_string())
    return setting.as_string();
  if (std::string listed = listed_template(tokenizer, "default"); !listed.empty()) return listed;
  fail(ErrorKind::unsupported,
       "{} has no chat template, so it can generate but not chat; try the model {}", model_name,
       HeadNeed::to_chat().suggestion);
}

}  // namespace

ChatRenderer::ChatRenderer(const TokenizerFiles& tokenizer,
                           const std::optional<std::string>& own_template,
                           const std::string& model_name, std::optional<std::time_t> now)
    : tokenizer_(&tokenizer),
      now_(now),
      source_(find_template(tokenizer, own_template, model_name)),
      tool_source_(own_template ? "" : listed_template(tokenizer, "tool_use")),
      template_(source_, "the chat template of " + model_name) {
  if (tool_source_.empty()) return;
  try {
    tool_template_ = ChatTemplate(tool_source_, "the tool template of " + model_name);
  } catch (const Error& error) {
    tool_template_ = error;
  }
}

bool ChatRenderer::mentions(std::string_view text) const {
  return source_.find(text) != std::string::npos || tool_source_.find(text) != std::string::npos;
}

/// Each member is followed by a comma.
std::string ChatRenderer::variables(const std::string& own) const {
  const Json given = own.empty() ? Json::empty("") : Json::parse(own, "the template's variables");
  if (!given.is_object())
    fail(ErrorKind::invalid_argument, "the template's variables must be a JSON object");
  if (given["messages"].exists() || given["add_generation_prompt"].exists()) {
    fail(ErrorKind::invalid_argument,
         "the template's variables cannot set messages or add_generation_prompt");
  }
  std::string members;
  for (const auto& [role, token] : tokenizer_->special) {
    if (!given[role].exists())
      members += fmt::format("{}:{},", json_string(role), json_string(token));
  }
  // Taken as written, since templates print objects in their keys' order.
  if (given.size() > 0)
    members += own.substr(own.find('{') + 1, own.rfind('}') - own.find('{') - 1) + ",";
  return members;
}

std::string ChatRenderer::render(const std::vector<std::string>& messages,
                                 const std::string& variables, bool opens_reply, bool with_tools,
                                 ChatTemplate::Spans* generated) const {
  const ChatTemplate& chosen = with_tools && tool_template_ ? tool_template_->require() : template_;
  return chosen.render(fmt::format(R"({{{}"messages":[{}],"add_generation_prompt":{}}})", variables,
                                   join(messages, ","), opens_reply),
                       generated, now_);
}

Encoding ChatRenderer::encode_text(const std::string& rendered,
                                   const std::function<void()>& heartbeat) const {
  Encoding tokens = tokenizer_->pipeline.encode(rendered, heartbeat);
  const std::optional<int> start = tokenizer_->chat_start;
  if (start && (tokens.empty() || tokens[0].id != *start))
    tokens.insert(tokens.begin(), {.id = *start, .text = -1});
  return tokens;
}

}  // namespace clearhead
