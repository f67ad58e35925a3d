#include <algorithm>

#include "api/impl.h"
#include "base/error.h"
#include "base/string_util.h"
#include "generate/generator.h"
#include "text/chat_template.h"

namespace clearhead {
namespace {

constexpr int kReplyTokens = 1024;
constexpr std::string_view kChatSuggestion = "HuggingFaceTB/SmolLM2-360M-Instruct";

std::string find_template(const Model::Impl& model) {
  if (model.chat_template) return *model.chat_template;
  const Json setting = model.require_tokenizer().files.config["chat_template"];
  if (setting.is_string()) return setting.as_string();
  for (const Json& entry : setting.items()) {
    if (entry["name"].as_string() == "default") return entry["template"].as_string();
  }
  fail(ErrorKind::unsupported,
       "{} has no chat template, so it can `generate` but not chat; try -m {}",
       model.info.origin.model, kChatSuggestion);
}

/// The members of a JSON object, each followed by a comma.
std::string fixed_variables(const Tokenizer::Impl& tokenizer, const std::string& extra) {
  const Json own = extra.empty() ? Json::empty("") : Json::parse(extra, "the template's variables");
  if (!own.is_object())
    fail(ErrorKind::invalid_argument, "the template's variables must be a JSON object");
  if (own["messages"].exists() || own["add_generation_prompt"].exists()) {
    fail(ErrorKind::invalid_argument,
         "the template's variables cannot set messages or add_generation_prompt");
  }
  std::string members;
  for (const auto& [role, token] : tokenizer.files.special) {
    if (!own[role].exists())
      members += fmt::format("{}:{},", json_string(role), json_string(token));
  }
  // Taken as written, since templates print objects in their keys' order.
  if (own.size() > 0)
    members += extra.substr(extra.find('{') + 1, extra.rfind('}') - extra.find('{') - 1) + ",";
  return members;
}

}  // namespace

struct Chat::Impl {
  std::shared_ptr<const Model::Impl> model;
  ChatTemplate chat_template;
  std::string variables;
  std::vector<Message> messages;
  KvCache cache;
  std::vector<int> cached_ids;  ///< The cache holds a start of these.
  bool edited = false;

  /// The template writes the special tokens itself.
  [[nodiscard]] std::vector<int> prompt_for(const std::vector<Message>& conversation) const {
    std::vector<std::string> objects;
    for (const Message& message : conversation) {
      require_utf8(message.content, "the message");
      objects.push_back(fmt::format(R"({{"role":{},"content":{}}})", json_string(message.role),
                                    json_string(message.content)));
    }
    const std::string text = chat_template.render(fmt::format(
        R"({{{}"messages":[{}],"add_generation_prompt":true}})", variables, join(objects, ",")));
    return ids_of(model->require_tokenizer().pipeline().encode(text));
  }

  [[nodiscard]] GenerationSettings settings_for(const GenerateOptions& options,
                                                size_t prompt_tokens) const {
    GenerationSettings settings =
        resolve_settings(model->generation_config, options, model->spec().vocab,
                         static_cast<int>(prompt_tokens), kReplyTokens);
    const std::optional<int> end = model->require_tokenizer().special("eos_token");
    if (end && *end < model->spec().vocab && std::ranges::count(settings.end_tokens, *end) == 0)
      settings.end_tokens.push_back(*end);
    return settings;
  }

  /// Forgets the oldest turns, but no system message, until the reply has room.
  std::vector<int> shorten(std::vector<Message>& conversation, std::vector<int> prompt,
                           int reply_tokens) const {
    const int context = model->spec().context;
    while (static_cast<int>(prompt.size()) > context - std::min(reply_tokens, context / 4)) {
      const auto oldest = std::ranges::find(conversation, "user", &Message::role);
      const auto next = std::ranges::find(oldest + 1, conversation.end(), "user", &Message::role);
      if (next == conversation.end()) break;
      conversation.erase(oldest, next);
      prompt = prompt_for(conversation);
    }
    return prompt;
  }
};

Chat Model::chat(const ChatOptions& options) const {
  impl_->require_head({HeadKind::next_token}, "chat", kChatSuggestion);
  if (impl_->spec().encoder) {
    fail(ErrorKind::unsupported,
         "{} is an encoder-decoder, so it can `generate` but not chat; try -m {}", origin().model,
         kChatSuggestion);
  }
  return Chat(std::make_unique<Chat::Impl>(
      Chat::Impl{.model = impl_,
                 .chat_template =
                     ChatTemplate(find_template(*impl_), "the chat template of " + origin().model),
                 .variables = fixed_variables(impl_->require_tokenizer(), options.variables),
                 .messages = options.messages,
                 .cache = impl_->transformer.make_cache()}));
}

Generation Chat::send(std::string_view text, const GenerateOptions& options) {
  Impl& chat = *impl_;
  std::vector<Message> conversation = chat.messages;
  conversation.push_back({"user", std::string(text)});
  std::vector<int> prompt = chat.prompt_for(conversation);
  const size_t whole = prompt.size();
  if (options.truncate)
    prompt = chat.shorten(conversation, prompt, chat.settings_for(options, whole).max_tokens);
  chat.model->transformer.check(prompt);
  if (!options.keep.empty())
    fail(ErrorKind::invalid_argument, "a chat cannot keep hook points; use generate or run");
  if (options.slide)
    fail(ErrorKind::invalid_argument, "a chat cannot slide; `truncate` drops its oldest turns");
  Probes probes;
  probes.add_edits(chat.model->spec(), options.edits,
                   {{static_cast<int>(prompt.size())}, {chat.model->spec().context}});
  GenerationJob job{prompt, chat.settings_for(options, prompt.size()),
                    &chat.model->require_tokenizer().pipeline(), options.on_text, true};

  job.probes = probes;

  // Edits may differ from turn to turn, so nothing that they touched is reused.
  if (!options.edits.empty() || chat.edited) chat.cached_ids.clear();
  chat.edited = !options.edits.empty();

  // A template may rewrite earlier turns, so only what is still the same is reused. The last token
  // is always read again, for its logits.
  const auto same = std::ranges::mismatch(chat.cached_ids, prompt).in2 - prompt.begin();
  const int reused =
      std::min({static_cast<int>(same), chat.cache.length(), static_cast<int>(prompt.size()) - 1});
  chat.cache.set_length(reused);
  chat.cached_ids = prompt;

  Generation reply = generate_tokens(chat.model->transformer, job, chat.cache);
  reply.cached_tokens = reused;
  reply.dropped = static_cast<int>(whole - prompt.size());
  chat.cached_ids.insert(chat.cached_ids.end(), reply.ids.begin(), reply.ids.end());
  conversation.push_back({"assistant", reply.text});
  chat.messages = std::move(conversation);
  return reply;
}

const std::vector<Message>& Chat::messages() const { return impl_->messages; }

Chat::Chat(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Chat::Chat(Chat&&) noexcept = default;
Chat& Chat::operator=(Chat&&) noexcept = default;
Chat::~Chat() = default;

}  // namespace clearhead
