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

  /// The special tokens and the members of a JSON object, which may be "", ready for `encode`.
  [[nodiscard]] std::string variables(const std::string& own) const;
  /// Each message is a JSON object. The template writes the special tokens itself.
  [[nodiscard]] std::vector<int> encode(const std::vector<std::string>& messages,
                                        const std::string& variables) const;
  /// The same for plain messages. With `continues`, the prompt ends inside the last of them.
  [[nodiscard]] std::vector<int> encode(const std::vector<Message>& messages,
                                        const std::string& variables, bool continues = false) const;
  [[nodiscard]] GenerationSettings settings(const GenerateOptions& options,
                                            size_t prompt_tokens) const;

 private:
  [[nodiscard]] std::string render(const std::vector<std::string>& messages,
                                   const std::string& variables, bool opens_reply) const;

  const LoadedModel* model_;
  ChatTemplate template_;
};

}  // namespace clearhead
