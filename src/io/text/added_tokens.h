#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "formats/json.h"
#include "text/aligned_text.h"

namespace clearhead {

/// A token such as <|endoftext|> that is cut out of the text whole, before the subword model.
struct AddedToken {
  int id = 0;
  std::string content;
  bool special = false;
  bool normalized = false;  ///< Looked for after the normaliser, not before.
  bool strip_left = false;  ///< Swallows the white space on that side.
  bool strip_right = false;
  bool single_word = false;  ///< Does not match inside a word.
  bool split = false;        ///< Its text is read as any other is.

  bool operator==(const AddedToken&) const = default;
};

/// From an object with the content and the flags. The id is left to the caller.
AddedToken read_added_token(const Json& json);

class AddedTokenFinder {
 public:
  static constexpr int kPlainText = -1;
  struct Segment {
    ByteRange bytes;
    int id;  ///< Or kPlainText.
  };

  void add(AddedToken token);
  /// Cuts the text at each leftmost, longest match.
  [[nodiscard]] std::vector<Segment> split(std::string_view text) const;

 private:
  std::array<std::vector<AddedToken>, 256> by_first_byte_;
};

}  // namespace clearhead
