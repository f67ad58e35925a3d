#pragma once

#include <algorithm>
#include <list>

#include "generate/prefix_store.h"

namespace clearhead {

/// The memory for keys and values, which the batches of several models may share.
struct CacheBudget {
  size_t limit = 0;
  size_t promised = 0;  ///< What the running tasks' caches may grow to.
  std::list<PrefixStore> stores = {};

  [[nodiscard]] size_t used() const {
    size_t bytes = promised;
    for (const PrefixStore& store : stores) bytes += store.bytes();
    return bytes;
  }

  /// Forgets stored prefixes, from the largest store first, until all fits.
  void make_room() {
    while (used() > std::max(limit, promised)) {
      PrefixStore& largest = *std::ranges::max_element(stores, {}, &PrefixStore::bytes);
      largest.shrink_to(largest.bytes() - 1);
    }
  }
};

}  // namespace clearhead
