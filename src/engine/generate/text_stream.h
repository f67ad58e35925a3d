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
  /// The same for text that is not shown. Stop strings are looked for with all of it, and with
  /// none.
  std::string push_hidden(std::string_view text);
  /// Returns what was held back and turned out to be no stop string.
  std::string flush();
  [[nodiscard]] bool stopped() const { return stopped_; }

 private:
  static constexpr char kShown = 's';
  static constexpr char kHidden = 'h';  // A hidden token's first byte.
  static constexpr char kInsideHidden = 'i';

  std::string add(std::string_view text, char mark);
  /// The first match that splits no hidden token, as "_" would split <extra_id_0>.
  [[nodiscard]] size_t find_whole(const std::string& stop) const;
  /// What is shown of the first `size` bytes that are held.
  [[nodiscard]] std::string shown(size_t size) const;
  /// Where in `held_` that byte of the shown text is.
  [[nodiscard]] size_t place_of(size_t shown_byte) const;

  std::vector<std::string> stop_strings_;
  std::string unfinished_;
  std::string held_;
  std::string marks_;  // One for each byte that is held.
  bool stopped_ = false;
};

}  // namespace clearhead
