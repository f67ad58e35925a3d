#include "generate/prefix_store.h"

#include <algorithm>

namespace clearhead {

int shared_start(std::span<const int> a, std::span<const int> b) {
  return static_cast<int>(std::ranges::mismatch(a, b).in1 - a.begin());
}

// The sequence has one more token, which is always read for its logits.
int PrefixStore::Entry::reusable(std::span<const int> wanted) const {
  return cache.reusable(shared_start(tokens, wanted), static_cast<int>(wanted.size()) + 1);
}

void PrefixStore::keep(std::span<const int> tokens, KvCache cache) {
  constexpr size_t kMostEntries = 256;  // Each request looks at them all.
  tokens = tokens.first(cache.length());
  if (find(tokens).length == cache.length()) return;
  std::erase_if(entries_, [&](const Entry& entry) {
    const bool contained = shared_start(entry.tokens, tokens) == entry.cache.length() &&
                           cache.reusable(entry.cache.length(), entry.cache.length() + 1) > 0;
    if (contained) bytes_ -= entry.cache.bytes();
    return contained;
  });
  bytes_ += cache.bytes();
  entries_.push_front({{tokens.begin(), tokens.end()}, std::move(cache)});
  if (entries_.size() > kMostEntries) shrink_to(bytes_ - 1);
}

int PrefixStore::longest(std::span<const int> tokens) const {
  int most = 0;
  for (const Entry& entry : entries_) most = std::max(most, entry.reusable(tokens));
  return most;
}

Prefix PrefixStore::find(std::span<const int> tokens) {
  const auto shared = [&](const Entry& entry) { return entry.reusable(tokens); };
  const auto best = std::ranges::max_element(entries_, {}, shared);
  if (best == entries_.end() || shared(*best) == 0) return {};
  entries_.splice(entries_.begin(), entries_, best);
  return {&best->cache, shared(*best)};
}

void PrefixStore::shrink_to(size_t bytes) {
  for (; bytes_ > bytes; entries_.pop_back()) bytes_ -= entries_.back().cache.bytes();
}

}  // namespace clearhead
