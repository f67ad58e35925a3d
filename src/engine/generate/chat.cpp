#include <algorithm>
#include <utility>

#include "base/error.h"
#include "generate/chat_format.h"
#include "generate/generator.h"

namespace clearhead {

struct Chat::Impl {
  std::shared_ptr<const LoadedModel> model;
  ChatFormat format;
  std::string variables;
  std::vector<Message> messages;
  KvCache cache;
  std::vector<int> cached_ids;  ///< The cache holds a start of these.
  bool edited = false;

  [[nodiscard]] std::vector<int> prompt_for(const std::vector<Message>& conversation) const {
    return format.encode(conversation, variables);
  }

  /// Forgets the oldest turns, but no system message, until the reply has room.
  std::vector<int> shorten(std::vector<Message>& conversation, std::vector<int> prompt,
                           int reply_tokens) const {
    const int context = model->spec().context;
    while (static_cast<int>(prompt.size()) > context - std::min(reply_tokens, context / 4)) {
      const auto oldest = std::ranges::find(conversation, "user", &Message::role);
      const auto next = std::ranges::find(oldest + 1, conversation.end(), "user", &Message::role);
      if (next == conversation.end()) break;
      const auto is_turn = [](const Message& message) {
        return message.role != "system" && message.role != "developer";
      };
      conversation.erase(std::remove_if(oldest, next, is_turn), next);
      prompt = prompt_for(conversation);
    }
    return prompt;
  }
};

Chat Model::chat(const ChatOptions& options) const {
  const ChatFormat format(*impl_);
  return Chat(std::make_unique<Chat::Impl>(
      Chat::Impl{.model = impl_,
                 .format = format,
                 .variables = format.variables(options.variables),
                 .messages = options.messages,
                 .cache = impl_->transformer.make_cache(Retain::window)}));
}

Input Model::chat_input(const ChatOptions& conversation) const {
  const std::vector<Message>& messages = conversation.messages;
  if (messages.empty()) fail(ErrorKind::invalid_argument, "the conversation has no message");
  const ChatFormat format(*impl_);
  return Input::conversation(format.encode(messages, format.variables(conversation.variables),
                                           messages.back().role == "assistant"));
}

Generation Chat::send(std::string_view text, const GenerateOptions& options) {
  Impl& chat = *impl_;
  // A huge message is refused before the template copies it.
  try {
    (void)chat.model->excerpt(chat.model->require_tokenizer().pipeline(), text, {});
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::too_large) throw;
    const std::string_view reason = error.what();
    fail(error.kind(), "{}; a chat drops only earlier turns, so shorten it",
         reason.substr(0, reason.find(';')));
  }
  std::vector<Message> conversation = chat.messages;
  conversation.push_back({"user", std::string(text)});
  std::vector<int> prompt = chat.prompt_for(conversation);
  const size_t whole = prompt.size();
  if (options.truncate)
    prompt = chat.shorten(conversation, prompt, chat.format.settings(options, whole).max_tokens);
  chat.model->transformer.check(prompt);
  if (!options.keep.empty())
    fail(ErrorKind::invalid_argument, "a chat cannot keep hook points; use generate or run");
  if (options.slide)
    fail(ErrorKind::invalid_argument, "a chat cannot slide; `truncate` drops its oldest turns");
  Probes probes;
  chat.model->add_edits(probes, options.edits,
                        {{static_cast<int>(prompt.size())}, {chat.model->spec().context}});
  GenerationJob job{prompt, chat.format.settings(options, prompt.size()),
                    &chat.model->require_tokenizer().pipeline(), options.on_text, true};
  constrain(job.settings, *chat.model, compile_json_schema(options));
  job.probes = probes;
  job.drafting = &chat.model->drafting;

  // Edits may differ from turn to turn, so nothing that they touched is reused.
  if (!options.edits.empty() || chat.edited) chat.cached_ids.clear();
  chat.edited = !options.edits.empty();

  // A template may rewrite earlier turns, so only what is still the same is reused. The last token
  // is always read again, for its logits.
  const auto same = std::ranges::mismatch(chat.cached_ids, prompt).in2 - prompt.begin();
  const auto total = static_cast<int>(prompt.size());
  const int reused = chat.cache.reusable(std::min(static_cast<int>(same), total - 1), total);
  chat.cache.set_length(reused);
  chat.cached_ids = prompt;

  Generation reply = generate_tokens(chat.model->transformer, job, chat.cache);
  reply.tokens = chat.model->labels(reply.ids);
  reply.cached_tokens = reused;
  reply.dropped = static_cast<int>(whole - prompt.size());
  chat.cached_ids.insert(chat.cached_ids.end(), reply.ids.begin(), reply.ids.end());
  conversation.push_back({"assistant", reply.text});
  if (std::exchange(job.settings.show_special, false)) {
    // The template puts in the special tokens that it wants.
    Continuation plain(chat.model->spec(), job);
    for (const int id : reply.ids) plain.append(id, 0);
    conversation.back().content = plain.result().text;
  }
  chat.messages = std::move(conversation);
  return reply;
}

const std::vector<Message>& Chat::messages() const { return impl_->messages; }

Chat::Chat(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Chat::Chat(Chat&&) noexcept = default;
Chat& Chat::operator=(Chat&&) noexcept = default;
Chat::~Chat() = default;

}  // namespace clearhead
