// The bytes are the trie's size, the trie as 32-bit units, and the replacements. A unit is a node
// or a leaf. A node's child by byte b is at children ^ b, and its leaf, if any, at children ^ 0.
#include "text/character_map.h"

#include "base/error.h"
#include "base/string_util.h"
#include "base/utf8.h"
#include "text/protobuf.h"

namespace clearhead {
namespace {

// NFKC's rules stay under 40 bytes on both sides.
constexpr size_t kMaxRuleBytes = 64;
constexpr uint32_t kLeafBit = 1U << 31U;

bool is_leaf(uint32_t unit) { return (unit & kLeafBit) != 0; }
bool has_leaf(uint32_t unit) { return (unit & 0x100U) != 0; }
bool has_label(uint32_t unit, uint8_t byte) { return !is_leaf(unit) && (unit & 0xFFU) == byte; }

size_t children_of(size_t at, uint32_t unit) {
  const bool far = (unit & 0x200U) != 0;
  return at ^ (unit >> 10U << (far ? 8U : 0U));
}

}  // namespace

CharacterMap::CharacterMap(std::string_view bytes, std::string source)
    : source_(std::move(source)) {
  if (bytes.empty()) return;
  if (bytes.size() < 4 || little_endian_u32(bytes) > bytes.size() - 4) damaged("it is cut short");
  const size_t trie_bytes = little_endian_u32(bytes);
  if (trie_bytes == 0 || trie_bytes % 4 != 0) damaged("its trie has an impossible size");
  for (size_t at = 0; at < trie_bytes; at += 4) {
    units_.push_back(little_endian_u32(bytes.substr(4 + at)));
  }
  replacements_ = bytes.substr(4 + trie_bytes);
  check_replacements();
  check_units();
}

void CharacterMap::check_replacements() const {
  if (!replacements_.ends_with('\0')) damaged("it is cut short");
  if (valid_utf8_prefix(replacements_) < replacements_.size()) damaged("its text is not UTF-8");
  for (const std::string_view replacement : split(replacements_, '\0')) {
    if (replacement.size() > kMaxRuleBytes) damaged("a replacement is too long");
  }
}

/// After this, no walk can leave the trie or the replacements.
void CharacterMap::check_units() const {
  if (is_leaf(units_[0])) damaged("its trie has no root");
  for (size_t at = 0; at < units_.size(); ++at) {
    const uint32_t unit = units_[at];
    if (is_leaf(unit)) {
      const size_t start = unit & ~kLeafBit;
      if (start >= replacements_.size() || is_continuation_byte(replacements_[start])) {
        damaged("a rule points at no replacement");
      }
    } else if ((children_of(at, unit) | 0xFFU) >= units_.size()) {
      damaged("its trie points outside itself");
    } else if (has_leaf(unit) && !is_leaf(units_[children_of(at, unit)])) {
      damaged("its trie lacks a leaf");
    }
  }
}

std::optional<CharacterMap::Rule> CharacterMap::match(std::string_view text, Prefer prefer) const {
  if (units_.empty()) return std::nullopt;
  std::optional<Rule> found;
  size_t children = children_of(0, units_[0]);
  for (size_t size = 1; size <= text.size(); ++size) {
    const auto byte = static_cast<uint8_t>(text[size - 1]);
    const size_t node = children ^ byte;
    if (byte == 0 || !has_label(units_[node], byte)) break;
    if (size > kMaxRuleBytes) damaged("its trie loops, or a rule is too long");
    children = children_of(node, units_[node]);
    if (!has_leaf(units_[node])) continue;
    if (size < text.size() && is_continuation_byte(text[size])) {
      damaged("a rule ends inside a character");
    }
    found = {size, &replacements_[units_[children] & ~kLeafBit]};
    if (prefer == Prefer::shortest) break;
  }
  return found;
}

void CharacterMap::damaged(std::string_view why) const {
  fail(ErrorKind::bad_file, "{}: the precompiled character map is damaged: {}", source_, why);
}

}  // namespace clearhead
