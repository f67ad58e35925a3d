#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace clearhead {

/// What encoding needs from a SentencePiece model file.
struct SpmFile {
  /// Refuses, by name, any model but a plain unigram one. `source` names the file in messages.
  static SpmFile parse(std::string_view bytes, const std::string& source);

  std::string source;
  std::vector<std::string> pieces;  ///< Only those that text can match: not </s> or <0x0A>.
  std::vector<float> scores;
  std::string character_map;
  bool add_dummy_prefix = true;
  bool remove_extra_whitespaces = true;
  bool byte_fallback = false;
};

}  // namespace clearhead
