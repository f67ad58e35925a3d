#pragma once

#include <string>
#include <vector>

#include "generate/settings.h"
#include "jinja/chat_template.h"
#include "loaded/loaded_model.h"

namespace clearhead {

/// How a checkpoint turns a conversation into a prompt, and how its reply ends.
class ChatFormat {
 public:
  /// Throws if the model cannot chat.
  explicit ChatFormat(const LoadedModel& model);

  /// The special tokens and the members of a JSON object, which may be "", ready for `render`.
  [[nodiscard]] std::string variables(const std::string& own) const;
  /// Each message is a JSON object. The template writes the special tokens itself. `with_tools`
  /// picks the checkpoint's template for tools, if it has one apart.
  [[nodiscard]] std::string render(const std::vector<std::string>& messages,
                                   const std::string& variables, bool opens_reply,
                                   bool with_tools = false) const;
  /// Append this to the last message's content, and the prompt can be cut there. The template may
  /// trim a message, so its text alone does not show where it ends.
  static constexpr const char* kGoesOn = "CLEARHEAD_GOES_ON_HERE";
  static std::string cut_at_mark(const std::string& rendered);
  [[nodiscard]] std::vector<int> tokenize(const std::string& rendered) const;
  /// All of that for plain messages. With `continues`, the prompt ends inside the last of them.
  [[nodiscard]] std::vector<int> encode(const std::vector<Message>& messages,
                                        const std::string& variables, bool continues = false) const;
  /// Whether a template's source has this text.
  [[nodiscard]] bool mentions(std::string_view text) const;
  [[nodiscard]] GenerationSettings settings(const GenerateOptions& options,
                                            size_t prompt_tokens) const;

 private:
  const LoadedModel* model_;
  std::string source_;
  std::string tool_source_;
  ChatTemplate template_;
  std::optional<Deferred<ChatTemplate>> tool_template_;
};

}  // namespace clearhead
