#pragma once

#include <list>
#include <span>
#include <vector>

#include "model/kv_cache.h"

namespace clearhead {

/// How many tokens two texts start with in common.
int shared_start(std::span<const int> a, std::span<const int> b);

/// A cache, and how much of it serves another text.
struct Prefix {
  const KvCache* cache = nullptr;
  int length = 0;
};

/// The caches of texts that are done with, for later texts that start in the same way.
class PrefixStore {
 public:
  [[nodiscard]] size_t bytes() const { return bytes_; }

  /// `cache` holds a start of `tokens`.
  void keep(std::span<const int> tokens, KvCache cache);
  [[nodiscard]] int longest(std::span<const int> tokens) const;
  /// The longest that there is. It becomes the last to be forgotten.
  Prefix find(std::span<const int> tokens);
  /// Forgets those that have gone unused the longest.
  void shrink_to(size_t bytes);

 private:
  struct Entry {
    std::vector<int> tokens;
    KvCache cache;

    [[nodiscard]] int reusable(std::span<const int> wanted) const;
  };

  std::list<Entry> entries_;  // The last used first.
  size_t bytes_ = 0;
};

}  // namespace clearhead
