#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/utf8.h"

namespace clearhead {

/// Bytes [begin, end) of some text.
struct ByteRange {
  uint32_t begin = 0;
  uint32_t end = 0;

  static ByteRange of(size_t begin, size_t end) {
    return {static_cast<uint32_t>(begin), static_cast<uint32_t>(end)};
  }
  [[nodiscard]] std::string_view in(std::string_view text) const {
    return text.substr(begin, end - begin);
  }
};

/// Text that remembers, through every rewrite, which of the user's characters each byte came from.
class AlignedText {
 public:
  AlignedText() = default;
  /// That part of the user's text, unchanged.
  AlignedText(std::string_view original, ByteRange part);

  [[nodiscard]] const std::string& str() const { return text_; }
  [[nodiscard]] size_t size() const { return text_.size(); }
  [[nodiscard]] ByteRange all() const { return ByteRange::of(0, size()); }
  [[nodiscard]] ByteRange origin(ByteRange part) const;

  [[nodiscard]] AlignedText without(bool (*unwanted)(char32_t)) const;

  void reserve(size_t bytes);
  void append(std::string_view bytes, ByteRange origin);
  void append(char32_t code, ByteRange origin);
  void append(const AlignedText& other, ByteRange part);

  /// Calls visit(code, origin) for each character.
  template <typename Visit>
  void for_each_char(const Visit& visit) const {
    for (size_t at = 0; at < size();) {
      const Utf8Char c = decode_utf8(text_, at);
      visit(c.code, origins_[at]);
      at += c.size;
    }
  }

  /// Stages come from strangers' files, and a chain of them could double the text again and again.
  void require_modest_growth(size_t original_size) const;

 private:
  std::string text_;
  std::vector<ByteRange> origins_;
};

}  // namespace clearhead
