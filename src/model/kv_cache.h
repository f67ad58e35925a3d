#pragma once

#include "base/memory.h"
#include "ops/backend.h"

namespace clearhead {

/// The keys and values of the tokens that one sequence has seen, for every layer. With them, a new
/// token costs one row of work and not the whole sequence again.
class KvCache {
 public:
  KvCache(const Backend& backend, HeadShape shape, int layers)
      : backend_(&backend), shape_(shape), layers_(layers) {}

  [[nodiscard]] int length() const { return length_; }
  void set_length(int length) { length_ = length; }

  /// Makes room for that many positions in all, keeping what is there.
  void reserve(int positions);
  /// Becomes a copy of `other`, whose first `shared` positions it holds already.
  void copy_from(const KvCache& other, int shared);
  [[nodiscard]] std::byte* layer(int index) const { return memory_.get() + index * layer_bytes_; }

 private:
  /// Bytes [begin, end) of every layer, a layer to a row.
  [[nodiscard]] Tensor rows(size_t begin, size_t end) const;

  const Backend* backend_;
  HeadShape shape_;
  int layers_;
  int length_ = 0;
  size_t layer_bytes_ = 0;
  Buffer memory_;
};

}  // namespace clearhead
