#include "model/kv_cache.h"

#include <algorithm>

#include "base/system.h"

namespace clearhead {

void KvCache::reserve(int positions) {
  const size_t needed = backend_->kv_bytes(shape_, positions);
  if (needed <= layer_bytes_) return;
  // Growing by half keeps the copying linear over a long generation.
  const size_t layer_bytes = std::max(needed, backend_->kv_bytes(shape_, length_ + length_ / 2));
  require_memory(static_cast<double>(layer_bytes) * layers_, "the key-value cache",
                 "use a shorter text");
  Buffer memory = backend_->allocate(layer_bytes * layers_);
  const auto as_rows = [&](std::byte* data, size_t stride) {
    return Tensor{reinterpret_cast<float*>(data), layers_,
                  static_cast<int>(backend_->kv_bytes(shape_, length_) / sizeof(float)),
                  static_cast<std::ptrdiff_t>(stride / sizeof(float))};
  };
  if (length_ > 0) {
    backend_->copy(as_rows(memory_.get(), layer_bytes_), as_rows(memory.get(), layer_bytes));
  }
  memory_ = std::move(memory);
  layer_bytes_ = layer_bytes;
}

}  // namespace clearhead
