#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace clearhead {

/// UTF-8 text, or token ids, which need no tokenizer and get no special tokens.
/// LoadOptions::bos applies to both, unless the input starts with that token already.
class Input {
 public:
  Input(std::string text) : value_(share(std::move(text))) {}
  Input(std::string_view text) : Input(std::string(text)) {}
  Input(const char* text) : Input(std::string(text)) {}
  Input(std::vector<int> ids) : value_(std::move(ids)) {}
  Input(std::initializer_list<int> ids) : value_(std::vector<int>(ids)) {}

  /// Two texts that the model reads as one, with the tokenizer's separators and token types.
  static Input pair(std::string first, std::string second) {
    Input input(std::move(first));
    input.second_ = share(std::move(second));
    return input;
  }

  /// What Model::chat_input makes: ids that `generate` replies to as a chat does.
  static Input conversation(std::vector<int> ids) {
    Input input(std::move(ids));
    input.is_conversation_ = true;
    return input;
  }

  [[nodiscard]] bool is_conversation() const { return is_conversation_; }
  /// Null unless it is a pair, whose first text is `text()`.
  [[nodiscard]] const std::string* second() const { return second_.get(); }
  /// One of the two is null.
  [[nodiscard]] const std::string* text() const {
    return value_.index() == 0 ? std::get<0>(value_).get() : nullptr;
  }
  [[nodiscard]] const std::vector<int>* ids() const { return std::get_if<1>(&value_); }

 private:
  using Text = std::shared_ptr<const std::string>;  // It may be huge, and inputs are often copied.
  static Text share(std::string text) {
    return std::make_shared<const std::string>(std::move(text));
  }

  std::variant<Text, std::vector<int>> value_;
  Text second_;
  bool is_conversation_ = false;
};

}  // namespace clearhead
