#pragma once

#include <array>
#include <string>
#include <string_view>

namespace clearhead {

/// The last step of decoding, which takes out spaces according to what follows them. Text may come
/// in pieces. It only ever deletes spaces.
class SpaceCleaner {
 public:
  SpaceCleaner() = default;
  /// `before_punctuation` is transformers' clean_up_tokenization_spaces: "do n't ." is "don't.".
  SpaceCleaner(bool before_punctuation, bool at_end)
      : before_punctuation_(before_punctuation), at_end_(at_end) {}

  /// Goes on from a text that ended with these bytes, and was finished.
  void resume_after(std::string_view bytes) { holds_space_ = at_end_ && bytes.ends_with(' '); }
  /// Returns the text that has become certain.
  std::string push(std::string text) { return pass(std::move(text), false); }
  /// Returns all that is left, once the text ends with `text`.
  std::string finish(std::string text) { return pass(std::move(text), true); }
  /// How many bytes, all of them ASCII, are not certain yet.
  [[nodiscard]] size_t held() const;

 private:
  static constexpr std::array<std::string_view, 10> kSpaced = {
      " .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"};

  std::string pass(std::string text, bool last);

  bool before_punctuation_ = false;
  bool at_end_ = false;
  bool holds_space_ = false;
  std::array<unsigned char, kSpaced.size()> begun_{};  // Of each pattern, the bytes that are held.
};

}  // namespace clearhead
