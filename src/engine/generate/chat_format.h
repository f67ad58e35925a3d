#pragma once

#include <string>
#include <vector>

#include "generate/chat_renderer.h"
#include "generate/settings.h"

namespace clearhead {

/// How a loaded model turns a conversation into a prompt, and how its reply ends.
class ChatFormat : public ChatRenderer {
 public:
  /// Throws if the model cannot chat.
  explicit ChatFormat(const LoadedModel& model);

  /// Append this to the last message's content, and the prompt can be cut there. The template may
  /// trim a message, so its text alone does not show where it ends.
  static constexpr const char* kGoesOn = "CLEARHEAD_GOES_ON_HERE";
  static std::string cut_at_mark(const std::string& rendered);
  [[nodiscard]] std::vector<int> tokenize(const std::string& rendered) const;
  /// All of that for plain messages. With `continues`, the prompt ends inside the last of them.
  [[nodiscard]] std::vector<int> encode(const std::vector<Message>& messages,
                                        const std::string& variables, bool continues = false) const;
  [[nodiscard]] GenerationSettings settings(const GenerateOptions& options,
                                            size_t prompt_tokens) const;

 private:
  const LoadedModel* model_;
};

}  // namespace clearhead
