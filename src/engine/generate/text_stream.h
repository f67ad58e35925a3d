#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace clearhead {

/// Turns tokens' bytes into text that is safe to show at once. It holds back a character that is
/// not whole yet, and anything that might be the start of a stop string.
class TextStream {
 public:
  explicit TextStream(std::vector<std::string> stop_strings)
      : stop_strings_(std::move(stop_strings)) {}

  /// Returns the text that has become certain.
  std::string push(std::string_view bytes);
  /// Returns what was held back and turned out to be no stop string.
  std::string flush();
  [[nodiscard]] bool stopped() const { return stopped_; }

 private:
  std::vector<std::string> stop_strings_;
  std::string unfinished_;
  std::string held_;
  bool stopped_ = false;
};

}  // namespace clearhead
