#include "text/vocabulary.h"

#include <algorithm>
#include <bit>

namespace clearhead {

Vocabulary::Vocabulary(std::vector<std::string> pieces)
    : pieces_(std::move(pieces)), slots_(std::bit_ceil(2 * pieces_.size() + 1), -1) {
  for (int id = 0; id < size(); ++id) {
    if (pieces_[id].empty()) continue;
    slots_[slot_of(pieces_[id])] = id;
    longest_ = std::max(longest_, pieces_[id].size());
  }
}

Vocabulary Vocabulary::read(const Json& json) {
  if (!json.is_object()) json.reject("an object of pieces and their ids is expected");
  std::vector<std::string> pieces(json.size());
  json.for_each_member([&](const std::string& piece, const Json& value) {
    const auto id = static_cast<size_t>(value.as_int(0, kMaxId));
    if (id >= pieces.size()) pieces.resize(id + 1);
    if (!pieces[id].empty()) value.reject("another piece has that id");
    pieces[id] = piece;
  });
  return Vocabulary(std::move(pieces));
}

size_t Vocabulary::slot_of(std::string_view piece) const {
  const size_t mask = slots_.size() - 1;
  size_t slot = std::hash<std::string_view>()(piece) & mask;
  while (slots_[slot] >= 0 && pieces_[slots_[slot]] != piece) slot = (slot + 1) & mask;
  return slot;
}

std::optional<int> Vocabulary::find(std::string_view piece) const {
  const int id = slots_[slot_of(piece)];
  return id < 0 ? std::nullopt : std::optional(id);
}

int Vocabulary::require(const Json& json) const {
  const std::optional<int> id = find(json.as_string());
  if (!id) json.reject("the vocabulary has no such piece");
  return *id;
}

}  // namespace clearhead
