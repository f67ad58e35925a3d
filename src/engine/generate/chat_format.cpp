#include "generate/chat_format.h"

#include <algorithm>

#include "base/error.h"
#include "base/utf8.h"

namespace clearhead {
namespace {

constexpr int kReplyTokens = 1024;

const TokenizerFiles& chat_tokenizer(const LoadedModel& model) {
  model.require_head(HeadNeed::to_chat());
  if (model.spec().encoder) {
    fail(ErrorKind::unsupported,
         "{} is an encoder-decoder, so it can generate but not chat; try the model {}",
         model.info.origin.model, HeadNeed::to_chat().suggestion);
  }
  return model.require_tokenizer().files;
}

}  // namespace

ChatFormat::ChatFormat(const LoadedModel& model)
    : ChatRenderer(chat_tokenizer(model), model.chat_template, model.info.origin.model),
      model_(&model) {}

std::string ChatFormat::cut_at_mark(const std::string& rendered) {
  if (rendered.rfind(kGoesOn) == std::string::npos)
    fail(ErrorKind::unsupported,
         "the chat template leaves out the last message, so it cannot be continued");
  return rendered.substr(0, rendered.rfind(kGoesOn));
}

std::vector<int> ChatFormat::tokenize(const std::string& rendered) const {
  return ids_of(encode_text(rendered, model_->heartbeat));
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
