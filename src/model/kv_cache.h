#pragma once

#include "base/memory.h"
#include "model/spec.h"
#include "ops/backend.h"

namespace clearhead {

/// The keys and values of the tokens that one sequence has seen, for every layer. With them, a new
/// token costs one row of work and not the whole sequence again.
class KvCache {
 public:
  KvCache(const Backend& backend, const StackSpec& stack)
      : backend_(&backend), shape_(stack.shape), layers_(stack.depth()) {}

  [[nodiscard]] int length() const { return length_; }
  void set_length(int length) { length_ = length; }

  /// Makes room for that many positions in all, keeping what is there.
  void reserve(int positions);
  [[nodiscard]] std::byte* layer(int index) const { return memory_.get() + index * layer_bytes_; }

 private:
  const Backend* backend_;
  HeadShape shape_;
  int layers_;
  int length_ = 0;
  size_t layer_bytes_ = 0;
  Buffer memory_;
};

}  // namespace clearhead
