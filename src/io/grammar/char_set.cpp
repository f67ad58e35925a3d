#include "grammar/char_set.h"

#include <algorithm>

namespace clearhead::grammar {

CharSet unite(CharSet ranges, const CharSet& more) {
  ranges.insert(ranges.end(), more.begin(), more.end());
  std::ranges::sort(ranges, {}, &CodeRange::first);
  CharSet set;
  for (const CodeRange& range : ranges) {
    if (range.first > range.last) continue;
    if (set.empty() || set.back().last + 1 < range.first) set.push_back(range);
    set.back().last = std::max(set.back().last, range.last);
  }
  return set;
}

CharSet invert(const CharSet& set) {
  CharSet rest;
  int next = 0;
  for (const CodeRange& range : set) {
    if (next < range.first) rest.push_back({next, range.first - 1});
    next = range.last + 1;
  }
  if (next <= kLastCode) rest.push_back({next, kLastCode});
  return rest;
}

CharSet intersect(const CharSet& a, const CharSet& b) {
  CharSet common;
  for (auto x = a.begin(), y = b.begin(); x != a.end() && y != b.end();) {
    const CodeRange both{std::max(x->first, y->first), std::min(x->last, y->last)};
    if (both.first <= both.last) common.push_back(both);
    ++(x->last < y->last ? x : y);
  }
  return common;
}

}  // namespace clearhead::grammar
