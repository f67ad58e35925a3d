#include "model/kv_cache.h"

#include <algorithm>

#include "base/system.h"

namespace clearhead {

void KvCache::reserve(int positions, int most) {
  const size_t needed = backend_->kv_bytes(shape_, positions);
  if (needed <= layer_bytes_) return;
  // Growing by half keeps the copying linear over a long generation.
  const size_t layer_bytes =
      std::max(needed, backend_->kv_bytes(shape_, std::min(length_ + length_ / 2, most)));
  require_memory(static_cast<double>(layer_bytes) * layers_, "the key-value cache",
                 "use a shorter text");

  KvCache grown(*backend_, shape_, layers_);
  grown.memory_ = backend_->allocate(layer_bytes * layers_);
  grown.layer_bytes_ = layer_bytes;
  grown.copy_from(*this, 0);
  *this = std::move(grown);
}

void KvCache::copy_from(const KvCache& other, int shared, int length) {
  reserve(length);
  length_ = length;
  // A backend may store several positions together, so start where that group does.
  const size_t begin = backend_->kv_bytes(shape_, shared + 1) - backend_->kv_bytes(shape_, 1);
  const size_t end = backend_->kv_bytes(shape_, length_);
  if (begin < end) backend_->copy(other.rows(begin, end), rows(begin, end));
}

Tensor KvCache::rows(size_t begin, size_t end) const {
  return {reinterpret_cast<float*>(memory_.get() + begin), layers_,
          static_cast<int>((end - begin) / sizeof(float)),
          static_cast<std::ptrdiff_t>(layer_bytes_ / sizeof(float))};
}

}  // namespace clearhead
