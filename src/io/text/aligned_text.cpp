#include "text/aligned_text.h"

#include <algorithm>

#include "base/error.h"

namespace clearhead {

AlignedText::AlignedText(std::string_view original, ByteRange part) : text_(part.in(original)) {
  origins_.reserve(size());
  for (size_t at = part.begin; at < part.end;) {
    const size_t bytes = decode_utf8(original, at).size;
    for (size_t i = 0; i < bytes; ++i) origins_.push_back(ByteRange::of(at, at + bytes));
    at += bytes;
  }
}

ByteRange AlignedText::origin(ByteRange part) const {
  if (origins_.empty()) return {};
  // Normalising may reorder accents, so the ends are not always in order.
  const ByteRange first = origins_[std::min<size_t>(part.begin, size() - 1)];
  const ByteRange last = part.end > part.begin ? origins_[part.end - 1] : first;
  return {std::min(first.begin, last.begin), std::max(first.end, last.end)};
}

AlignedText AlignedText::without(bool (*unwanted)(char32_t)) const {
  AlignedText kept;
  for_each_char([&](char32_t code, ByteRange origin) {
    if (!unwanted(code)) kept.append(code, origin);
  });
  return kept;
}

void AlignedText::reserve(size_t bytes) {
  text_.reserve(bytes);
  origins_.reserve(bytes);
}

void AlignedText::append(std::string_view bytes, ByteRange origin) {
  for (const char byte : bytes) {  // There are nearly always just one to three.
    text_.push_back(byte);
    origins_.push_back(origin);
  }
}

void AlignedText::append(char32_t code, ByteRange origin) {
  if (code < 0x80) {
    text_.push_back(static_cast<char>(code));
  } else {
    append_utf8(text_, code);
  }
  while (origins_.size() < text_.size()) origins_.push_back(origin);
}

void AlignedText::append(const AlignedText& other, ByteRange part) {
  if (part.end - part.begin == 1) {
    text_.push_back(other.text_[part.begin]);
    origins_.push_back(other.origins_[part.begin]);
    return;
  }
  text_ += part.in(other.text_);
  origins_.insert(origins_.end(), other.origins_.begin() + part.begin,
                  other.origins_.begin() + part.end);
}

void AlignedText::require_modest_growth(size_t original_size) const {
  constexpr size_t kMaxGrowth = 32;  // The longest Unicode decomposition grows 11 times.
  if (size() <= std::min(kMaxGrowth * original_size + 1024, size_t{1} << 31U)) return;
  fail(ErrorKind::too_large, "the tokenizer's stages turn {} bytes of text into more than {}",
       original_size, size() - 1);
}

}  // namespace clearhead
