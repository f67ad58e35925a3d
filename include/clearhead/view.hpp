// The viewer as one self-contained web page.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "clearhead/attention.hpp"
#include "clearhead/hooks.hpp"
#include "clearhead/input.hpp"

namespace clearhead {

struct ViewOptions {
  /// These four choose the token and the head that the page opens on, as in AttendOptions.
  std::string token = {};
  std::optional<int> position = {};
  std::string to = {};
  std::optional<AttentionKind> kind = {};

  std::vector<int> layers = {};  ///< Whose attention the page holds. Empty is all.
  std::vector<int> heads = {};
  std::optional<Input> target = {};  ///< An encoder-decoder's. If unset, the model writes it.
  bool truncate = false;             ///< Keep the start of a text that is too long.
  Edits edits = {};                  ///< For the views of the text itself, not of other examples.

  std::string word = {};                    ///< The corkboard's, in place of its example,
  std::vector<std::string> sentences = {};  ///< with two or more sentences that hold it.
  std::optional<Input> corrupt = {};  ///< Patch the text into this one, in place of the example.
  std::optional<Input> answer = {};   ///< By default, the text's likeliest token,
  std::optional<Input> foil = {};     ///< and the corrupt one's.

  bool attention_only = false;  ///< Leave the other views out.
  double max_mb = 25;           ///< A larger page is refused.
};

}  // namespace clearhead
