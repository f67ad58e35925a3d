#pragma once

#include "cpu/multiply.h"
#include "ops/ops.h"

namespace clearhead::cpu::CLEARHEAD_LEVEL {

// Tiles start at multiples of this in the sequence, so a query meets the same tiles, and gets the
// same bits, however the sequence is cut into steps.
inline constexpr int kKeyTile = 64;
static_assert(kKeyTile % kPanel == 0 && kRingStep % kKeyTile == 0);

/// One head's keys and values. The store is [tile][kv head], and each entry holds two matrices in
/// panels, ready to be a product's B: the keys as [dim, kKeyTile], and the values as [kKeyTile,
/// dim].
class KvTiles {
 public:
  KvTiles(Dtype dtype, HeadShape shape, const AttentionSpan& span, int kv_head)
      : span_(span),
        dtype_(dtype == Dtype::f32 ? Dtype::f32 : Dtype::bf16),
        dim_(shape.dim),
        depth_(round_up(dim_, depth_step(dtype_))),
        key_panel_(panel_words(dtype_, depth_)),
        value_panel_(panel_words(dtype_, kKeyTile)),
        key_words_(kKeyTile / kPanel * key_panel_),
        entry_words_(key_words_ + ceil_div(dim_, kPanel) * value_panel_),
        tile_words_(entry_words_ * shape.kv_heads),
        first_(reinterpret_cast<Word*>(span.kv) + entry_words_ * kv_head) {}

  [[nodiscard]] Dtype dtype() const { return dtype_; }
  /// Of one tile of all heads.
  [[nodiscard]] size_t tile_bytes() const { return sizeof(Word) * tile_words_; }

  /// The rows start at `position`, and may not cross a multiple of kPanel.
  void store_keys(Tensor keys, int position) const;
  void store_values(Tensor values, int position) const;
  void load_position(int position, float* key, float* value) const;

  /// scores = queries · keysᵀ, for `count` keys from the start of a tile. Here and in `mix`, the
  /// left side is in the form that a product takes.
  void score(Tensor queries, int first_key, int count, float* scores) const {
    multiply({.dtype = dtype_,
              .a = queries.data,
              .a_stride = queries.stride,
              .b = keys_of(first_key),
              .panel_stride = key_panel_,
              .c = scores,
              .c_stride = kKeyTile,
              .rows = queries.rows,
              .cols = count,
              .depth = depth_});
  }

  /// blend += weights · values, for weights.cols keys of one tile. A zero must follow an odd count.
  void mix(Tensor weights, int first_key, Tensor blend, bool more_follow) const {
    multiply({.dtype = dtype_,
              .a = weights.data,
              .a_stride = weights.stride,
              .b = values_of(first_key),
              .panel_stride = value_panel_,
              .c = blend.data,
              .c_stride = blend.stride,
              .rows = weights.rows,
              .cols = dim_,
              .depth = round_up(weights.cols, depth_step(dtype_)),
              .accumulate = true,
              .next_b = more_follow ? keys_of(first_key + kKeyTile) : nullptr});
  }

 private:
  /// Those of the tile that holds `position`.
  [[nodiscard]] Word* keys_of(int position) const {
    return first_ + span_.slot_of(position) / kKeyTile * tile_words_;
  }
  [[nodiscard]] Word* values_of(int position) const { return keys_of(position) + key_words_; }

  AttentionSpan span_;
  Dtype dtype_;
  int dim_;
  int depth_;
  std::ptrdiff_t key_panel_;
  std::ptrdiff_t value_panel_;
  std::ptrdiff_t key_words_;
  std::ptrdiff_t entry_words_;
  std::ptrdiff_t tile_words_;
  Word* first_;
};

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
