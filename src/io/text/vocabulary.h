#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/json.h"

namespace clearhead {

/// Pieces of text and their ids, both ways.
class Vocabulary {
 public:
  static constexpr int kMaxId = (1 << 21) - 1;

  /// A piece's id is its index. Of two equal pieces the later is found; an empty one is a gap.
  explicit Vocabulary(std::vector<std::string> pieces);
  /// From {"piece": id, …}.
  static Vocabulary read(const Json& json);

  [[nodiscard]] int size() const { return static_cast<int>(pieces_.size()); }
  [[nodiscard]] const std::string& piece(int id) const { return pieces_[id]; }
  [[nodiscard]] std::optional<int> find(std::string_view piece) const;
  /// The id of the token that `json` names, which must exist.
  [[nodiscard]] int require(const Json& json) const;
  [[nodiscard]] size_t longest_piece() const { return longest_; }

 private:
  [[nodiscard]] size_t slot_of(std::string_view piece) const;

  std::vector<std::string> pieces_;
  std::vector<int> slots_;  // Ids by hash: one allocation, where a map would make one for each.
  size_t longest_ = 0;
};

}  // namespace clearhead
