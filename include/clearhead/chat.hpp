#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "clearhead/generation.hpp"

namespace clearhead {

struct Message {
  std::string role;  ///< "system", "user" or "assistant".
  std::string content;
};

struct ChatOptions {
  std::vector<Message> messages = {};  ///< What has been said already, such as a system message.
  std::string variables =
      {};  ///< A JSON object for the template, as in {"enable_thinking": false}.
};

/// One conversation, through the checkpoint's own template. It keeps its KV cache, so a turn reads
/// only what is new. Use it on one thread at a time.
class Chat {
 public:
  /// Adds the user's message and the model's reply, which by default has up to 1,024 tokens.
  /// `truncate` forgets the oldest turns when they no longer fit. If it throws, nothing is added.
  Generation send(std::string_view text, const GenerateOptions& options = {});
  [[nodiscard]] const std::vector<Message>& messages() const;

  struct Impl;
  explicit Chat(std::unique_ptr<Impl> impl);
  Chat(Chat&&) noexcept;
  Chat& operator=(Chat&&) noexcept;
  ~Chat();

 private:
  std::unique_ptr<Impl> impl_;
};

}  // namespace clearhead
