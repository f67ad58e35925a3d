#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace clearhead {

/// What encoding needs from a SentencePiece model file.
struct SpmFile {
  struct Piece {
    enum class Type { normal = 1, unknown, control, user_defined, unused, byte };

    std::string text;
    float score = 0;
    Type type = Type::normal;
  };

  /// Refuses, by name, any model but a unigram or a BPE one. `source` names the file in messages.
  static SpmFile parse(std::string_view bytes, const std::string& source);
  static SpmFile load(const std::string& path);

  /// Throws, saying that the file has that feature and clearhead does not support it.
  [[noreturn]] void refuse(std::string_view feature) const;

  std::string source;
  std::vector<Piece> pieces = {};  ///< In the order of their ids.
  bool is_bpe = false;
  int unknown_id = 0;
  /// Those of "bos_token", "eos_token" and "unk_token" that it has.
  std::map<std::string, std::string> special = {
      {"bos_token", "<s>"}, {"eos_token", "</s>"}, {"unk_token", "<unk>"}};
  std::string character_map = {};
  bool add_dummy_prefix = true;
  bool remove_extra_whitespaces = true;
  bool byte_fallback = false;
};

}  // namespace clearhead
