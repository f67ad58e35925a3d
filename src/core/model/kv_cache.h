#pragma once

#include <limits>
#include <vector>

#include "base/memory.h"
#include "model/spec.h"
#include "ops/backend.h"

namespace clearhead {

/// Which positions a layer with a sliding window keeps.
enum class Retain : uint8_t { all, window };

/// The keys and values of the tokens that one sequence has seen, for every layer. With them, a new
/// token costs one row of work and not the whole sequence again.
class KvCache {
 public:
  /// A layer that retains only its window has room for this many more positions. So a step may
  /// bring that many tokens, and the cache can go back as far.
  static constexpr int kSlack = 512;

  KvCache(const Backend& backend, const StackSpec& stack, Retain retain = Retain::all);

  [[nodiscard]] int length() const { return length_; }
  /// To go back, ask `reusable` how far.
  void set_length(int length);
  /// How many of its first `shared` positions a sequence of `total` tokens can go on from: all, or
  /// none if a window has moved past them or that sequence's keys rotate differently.
  [[nodiscard]] int reusable(int shared, int total) const;
  /// Whether the sequence has just outgrown LongRoPE's short frequencies, and must be read again.
  [[nodiscard]] bool outgrown_by(int total) const {
    return !dynamic_ && is_long(total) && !holds_long_;
  }

  [[nodiscard]] size_t bytes() const { return bytes_for(capacity_); }
  [[nodiscard]] size_t bytes_for(int positions) const;

  /// Makes room for that many positions in all, keeping what is there. It may make more, up to
  /// `most`.
  void reserve(int positions, int most = std::numeric_limits<int>::max());
  /// Empties the cache, unless it retains all positions already.
  void retain_all();
  /// Notes that a step is about to write `rows` positions of a sequence of `total` tokens.
  void begin_step(int rows, int total);
  /// Becomes a copy of `other`, whose first `shared` positions it holds already.
  void copy_from(const KvCache& other, int shared) { copy_from(other, shared, other.length_); }
  /// The same for the first `length` positions alone.
  void copy_from(const KvCache& other, int shared, int length);

  [[nodiscard]] std::byte* layer(int index) const { return memory_.get() + layers_[index].offset; }
  /// For AttentionSpan::ring.
  [[nodiscard]] int ring(int index) const { return layers_[index].ring; }

 private:
  struct Layer {
    int ring = 0;
    size_t offset = 0;

    [[nodiscard]] int slots(int positions) const {
      return ring > 0 ? std::min(positions, ring) : positions;
    }
  };

  [[nodiscard]] bool is_long(int total) const { return short_length_ > 0 && total > short_length_; }
  [[nodiscard]] bool has_wrapped(const Layer& layer) const {
    return layer.slots(written_) < written_;
  }

  const Backend* backend_;
  HeadShape shape_;
  std::vector<Layer> layers_;
  int short_length_ = 0;  // The RotarySpec's.
  bool dynamic_ = false;
  int length_ = 0;
  int written_ = 0;  // The most positions that it has held.
  bool holds_long_ = false;
  int capacity_ = 0;
  Buffer memory_;
};

}  // namespace clearhead
