#pragma once

#include <ctime>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace clearhead {

namespace jinja {
struct Block;
}

/// A checkpoint's chat template: Jinja, as transformers' `apply_chat_template` renders it.
///
/// Errors name the template and the line. Bad syntax is `bad_file`, a construct that is not
/// implemented is `unsupported`, and passing a bound in jinja/limits.h is `too_large`. A template
/// that calls `raise_exception`, or that fails on these variables, gives `invalid_argument`.
class ChatTemplate {
 public:
  using Spans = std::vector<std::pair<size_t, size_t>>;

  /// Parses `source`; `name` names it in messages.
  ChatTemplate(std::string_view source, std::string name);

  /// `variables` is a JSON object: messages, add_generation_prompt, bos_token, tools and so on.
  /// `generated` gets the bytes that {% generation %} blocks wrote. `now`, in UTC, stands in for
  /// the clock. Safe on several threads at once.
  [[nodiscard]] std::string render(std::string_view variables, Spans* generated = nullptr,
                                   std::optional<std::time_t> now = {}) const;

 private:
  std::string name_;
  std::shared_ptr<const jinja::Block> program_;
};

}  // namespace clearhead
