#include "generate/chat_format.h"

#include <algorithm>

#include "base/error.h"
#include "base/string_util.h"
#include "base/utf8.h"

namespace clearhead {
namespace {

constexpr int kReplyTokens = 1024;

/// Empty unless tokenizer_config.json lists one of that name.
std::string listed_template(const LoadedModel& model, std::string_view name) {
  const Json setting = model.require_tokenizer().files.config["chat_template"];
  if (model.chat_template || !setting.is_array()) return "";
  for (const Json& entry : setting.items()) {
    if (entry["name"].as_string() == name) return entry["template"].as_string();
  }
  return "";
}

std::string find_template(const LoadedModel& model) {
  model.require_head(HeadNeed::to_chat());
  if (model.spec().encoder) {
    fail(ErrorKind::unsupported,
         "{} is an encoder-decoder, so it can generate but not chat; try the model {}",
         model.info.origin.model, HeadNeed::to_chat().suggestion);
  }
  if (const auto* tokenizer = model.tokenizer.get()) {
    const Json sanitizes = tokenizer->files.config["sanitize_control_tokens"];
    if (sanitizes.truthy()) sanitizes.unsupported("false");
  }
  if (model.chat_template) return *model.chat_template;
  const Json setting = model.require_tokenizer().files.config["chat_template"];
  if (setting.is_string()) return setting.as_string();
  if (std::string listed = listed_template(model, "default"); !listed.empty()) return listed;
  fail(ErrorKind::unsupported,
       "{} has no chat template, so it can generate but not chat; try the model {}",
       model.info.origin.model, HeadNeed::to_chat().suggestion);
}

}  // namespace

ChatFormat::ChatFormat(const LoadedModel& model)
    : model_(&model),
      source_(find_template(model)),
      tool_source_(listed_template(model, "tool_use")),
      template_(source_, "the chat template of " + model.info.origin.model) {
  if (tool_source_.empty()) return;
  try {
    tool_template_ = ChatTemplate(tool_source_, "the tool template of " + model.info.origin.model);
  } catch (const Error& error) {
    tool_template_ = error;
  }
}

bool ChatFormat::mentions(std::string_view text) const {
  return source_.find(text) != std::string::npos || tool_source_.find(text) != std::string::npos;
}

/// Each member is followed by a comma.
std::string ChatFormat::variables(const std::string& own) const {
  const Json given = own.empty() ? Json::empty("") : Json::parse(own, "the template's variables");
  if (!given.is_object())
    fail(ErrorKind::invalid_argument, "the template's variables must be a JSON object");
  if (given["messages"].exists() || given["add_generation_prompt"].exists()) {
    fail(ErrorKind::invalid_argument,
         "the template's variables cannot set messages or add_generation_prompt");
  }
  std::string members;
  for (const auto& [role, token] : model_->require_tokenizer().files.special) {
    if (!given[role].exists())
      members += fmt::format("{}:{},", json_string(role), json_string(token));
  }
  // Taken as written, since templates print objects in their keys' order.
  if (given.size() > 0)
    members += own.substr(own.find('{') + 1, own.rfind('}') - own.find('{') - 1) + ",";
  return members;
}

std::string ChatFormat::render(const std::vector<std::string>& messages,
                               const std::string& variables, bool opens_reply,
                               bool with_tools) const {
  const ChatTemplate& chosen = with_tools && tool_template_ ? tool_template_->require() : template_;
  return chosen.render(fmt::format(R"({{{}"messages":[{}],"add_generation_prompt":{}}})", variables,
                                   join(messages, ","), opens_reply));
}

std::string ChatFormat::cut_at_mark(const std::string& rendered) {
  if (rendered.rfind(kGoesOn) == std::string::npos)
    fail(ErrorKind::unsupported,
         "the chat template leaves out the last message, so it cannot be continued");
  return rendered.substr(0, rendered.rfind(kGoesOn));
}

std::vector<int> ChatFormat::tokenize(const std::string& rendered) const {
  const TokenizerFiles& files = model_->require_tokenizer().files;
  std::vector<int> ids = ids_of(files.pipeline.encode(rendered, model_->heartbeat));
  if (files.chat_start && (ids.empty() || ids[0] != *files.chat_start))
    ids.insert(ids.begin(), *files.chat_start);
  return ids;
}

std::vector<int> ChatFormat::encode(const std::vector<Message>& messages,
                                    const std::string& variables, bool continues) const {
  std::vector<std::string> objects;
  for (const Message& message : messages) {
    require_utf8(message.content, "the message");
    const bool marked = continues && &message == &messages.back();
    objects.push_back(fmt::format(R"({{"role":{},"content":{}}})", json_string(message.role),
                                  json_string(message.content + (marked ? kGoesOn : ""))));
  }
  const std::string text = render(objects, variables, !continues);
  return tokenize(continues ? cut_at_mark(text) : text);
}

GenerationSettings ChatFormat::settings(const GenerateOptions& options,
                                        size_t prompt_tokens) const {
  const int vocab = model_->spec().vocab;
  GenerationSettings settings = resolve_settings(model_->generation_config, options, vocab,
                                                 static_cast<int>(prompt_tokens), kReplyTokens);
  const std::optional<int> end = model_->require_tokenizer().special("eos_token");
  if (end && *end < vocab && std::ranges::count(settings.end_tokens, *end) == 0)
    settings.end_tokens.push_back(*end);
  return settings;
}

}  // namespace clearhead
