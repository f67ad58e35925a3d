#pragma once

#include <vector>

namespace clearhead::grammar {

inline constexpr int kLastCode = 0x10FFFF;

/// Both ends are included.
struct CodeRange {
  int first;
  int last;
};

/// Code points, as ranges that are in order and do not touch.
using CharSet = std::vector<CodeRange>;

/// From ranges in any order.
CharSet unite(CharSet ranges, const CharSet& more = {});
CharSet invert(const CharSet& set);
CharSet intersect(const CharSet& a, const CharSet& b);

}  // namespace clearhead::grammar
