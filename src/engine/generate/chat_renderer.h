#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "jinja/chat_template.h"
#include "loaded/loaded_model.h"

namespace clearhead {

/// How a checkpoint turns a conversation into text and tokens. It needs no weights.
class ChatRenderer {
 public:
  /// `own_template` is one that is stored apart from the tokenizer's settings. Throws if there is
  /// none at all. `now` is as for ChatTemplate.
  ChatRenderer(const TokenizerFiles& tokenizer, const std::optional<std::string>& own_template,
               const std::string& model_name, std::optional<std::time_t> now = {});

  /// The special tokens and the members of a JSON object, which may be "", ready for `render`.
  [[nodiscard]] std::string variables(const std::string& own) const;
  /// Each message is a JSON object. The template writes the special tokens itself. `with_tools`
  /// picks the checkpoint's template for tools, if it has one apart.
  [[nodiscard]] std::string render(const std::vector<std::string>& messages,
                                   const std::string& variables, bool opens_reply,
                                   bool with_tools = false,
                                   ChatTemplate::Spans* generated = nullptr) const;
  [[nodiscard]] Encoding encode_text(const std::string& rendered,
                                     const std::function<void()>& heartbeat = {}) const;
  /// Whether a template's source has this text.
  [[nodiscard]] bool mentions(std::string_view text) const;

 private:
  const TokenizerFiles* tokenizer_;
  std::optional<std::time_t> now_;
  std::string source_;
  std::string tool_source_;
  ChatTemplate template_;
  std::optional<Deferred<ChatTemplate>> tool_template_;
};

}  // namespace clearhead
