#include "model/kv_cache.h"

#include <algorithm>
#include <utility>

#include "base/system.h"

namespace clearhead {
namespace {

Tensor as_row(std::byte* bytes, size_t begin, size_t end) {
  return Tensor::dense(reinterpret_cast<float*>(bytes + begin), 1,
                       static_cast<int>((end - begin) / sizeof(float)));
}

}  // namespace

KvCache::KvCache(const Backend& backend, const StackSpec& stack, Retain retain)
    : backend_(&backend), shape_(stack.shape) {
  for (const LayerSpec& layer : stack.layers) {
    const int window = retain == Retain::window && stack.causal ? layer.attention.window : 0;
    layers_.push_back({window > 0 ? round_up(window + kSlack, kRingStep) : 0});
  }
  if (const RotarySpec* rotary = stack.rotary_by_length()) {
    short_length_ = rotary->short_length;
    dynamic_ = rotary->dynamic_factor != 0;
  }
}

void KvCache::set_length(int length) {
  length_ = length;
  if (length > 0) return;
  written_ = 0;
  holds_long_ = false;
}

int KvCache::reusable(int shared, int total) const {
  shared = std::min(shared, length_);
  const bool rotates_alike = holds_long_ == is_long(total) && !(holds_long_ && dynamic_);
  const bool overwritten =
      shared < written_ - kSlack &&
      std::ranges::any_of(layers_, [&](const Layer& layer) { return has_wrapped(layer); });
  return rotates_alike && !overwritten ? shared : 0;
}

size_t KvCache::bytes_for(int positions) const {
  size_t bytes = 0;
  for (const Layer& layer : layers_) bytes += backend_->kv_bytes(shape_, layer.slots(positions));
  return bytes;
}

void KvCache::reserve(int positions, int most) {
  if (positions <= capacity_ || bytes_for(positions) == bytes()) return;
  // Growing by half keeps the copying linear over a long generation.
  const int capacity = std::max(positions, std::min(length_ + length_ / 2, most));
  require_memory(static_cast<double>(bytes_for(capacity)), "the key-value cache",
                 "use a shorter text");

  Buffer grown = backend_->allocate(bytes_for(capacity));
  size_t offset = 0;
  for (Layer& layer : layers_) {
    if (const size_t held =
            backend_->kv_bytes(shape_, layer.slots(has_wrapped(layer) ? written_ : length_));
        held > 0 && length_ > 0)
      backend_->copy(as_row(memory_.get() + layer.offset, 0, held),
                     as_row(grown.get() + offset, 0, held));
    layer.offset = offset;
    offset += backend_->kv_bytes(shape_, layer.slots(capacity));
  }
  memory_ = std::move(grown);
  capacity_ = capacity;
}

void KvCache::retain_all() {
  if (std::ranges::none_of(layers_, &Layer::ring)) return;
  std::ranges::fill(layers_, Layer{});
  set_length(0);
  capacity_ = 0;
}

void KvCache::begin_step(int rows, int total) {
  written_ = std::max(written_, length_ + rows);
  holds_long_ = holds_long_ || is_long(total);
}

void KvCache::copy_from(const KvCache& other, int shared, int length) {
  if (std::ranges::none_of(other.layers_, &Layer::ring)) retain_all();
  const bool wrapped = std::ranges::any_of(
      other.layers_, [&](const Layer& layer) { return other.has_wrapped(layer); });
  reserve(wrapped ? other.written_ : length);
  length_ = length;
  written_ = wrapped ? other.written_ : length;
  holds_long_ = other.holds_long_ && length > 0;
  // A backend may store several positions together, so start where that group does.
  const size_t own = backend_->kv_bytes(shape_, shared + 1) - backend_->kv_bytes(shape_, 1);
  for (int i = 0; i < std::ssize(layers_); ++i) {
    const bool whole = has_wrapped(layers_[i]);
    const size_t begin = whole ? 0 : own;
    const size_t end = backend_->kv_bytes(shape_, whole ? ring(i) : length);
    if (begin < end)
      backend_->copy(as_row(other.layer(i), begin, end), as_row(layer(i), begin, end));
  }
}

}  // namespace clearhead
