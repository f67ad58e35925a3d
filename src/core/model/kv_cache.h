#pragma once

#include <limits>

#include "base/memory.h"
#include "ops/backend.h"

namespace clearhead {

/// Which positions a layer with a sliding window keeps.
enum class Retain : uint8_t { all, window };

/// The keys and values of the tokens that one sequence has seen, for every layer. With them, a new
/// token costs one row of work and not the whole sequence again.
class KvCache {
 public:
  KvCache(const Backend& backend, HeadShape shape, int layers)
      : backend_(&backend), shape_(shape), layers_(layers) {}

  [[nodiscard]] int length() const { return length_; }
  void set_length(int length) { length_ = length; }

  [[nodiscard]] size_t bytes() const { return layer_bytes_ * layers_; }
  [[nodiscard]] size_t bytes_for(int positions) const {
    return backend_->kv_bytes(shape_, positions) * layers_;
  }

  /// Makes room for that many positions in all, keeping what is there. It may make more, up to
  /// `most`.
  void reserve(int positions, int most = std::numeric_limits<int>::max());
  /// Becomes a copy of `other`, whose first `shared` positions it holds already.
  void copy_from(const KvCache& other, int shared) { copy_from(other, shared, other.length_); }
  /// The same for the first `length` positions alone.
  void copy_from(const KvCache& other, int shared, int length);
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
