#include "cpu/kv_tiles.h"

#include <algorithm>

#include "cpu/kernels.h"
#include "cpu/transpose.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {

void KvTiles::store_keys(Tensor keys, int first_position) const {
  alignas(64) Word pairs[kPanel][kMaxHeadDim / 2];
  for (int row = 0; row < keys.rows;) {
    const int position = first_position + row;
    Tensor run = keys.slice_rows(row, std::min(keys.rows - row, kPanel - position % kPanel));
    if (dtype_ == Dtype::bf16) {
      for (int i = 0; i < run.rows; ++i) row_to_bf16(run.row(i), dim_, pairs[i]);
      run = {pairs[0], run.rows, depth_ / 2, kMaxHeadDim / 2};
    }
    transpose(run,
              keys_of(position) + position % kKeyTile / kPanel * key_panel_ + position % kPanel,
              kPanel);
    row += run.rows;
  }
}

void KvTiles::store_values(Tensor values, int first_position) const {
  for (int row = 0; row < values.rows; ++row) {
    const int position = first_position + row;
    Word* first = values_of(position) + panel_words(dtype_, position % kKeyTile);
    for (int d = 0; d < dim_; d += kLanes) {
      Word* to = first + d / kPanel * value_panel_ + d % kPanel;
      Vec value = load(values.row(row) + d, dim_ - d);
      if (dtype_ == Dtype::bf16) {
        // An even position clears its partner, which a product reads before it is stored.
        value = position % 2 == 0 ? pair_up(value, Vec{}) : pair_up(widen(load(to), 0), value);
      }
      store(value, to);
    }
  }
}

size_t Kernels::kv_bytes(HeadShape shape, int positions) const {
  return KvTiles(dtype_, shape, nullptr, 0).tile_bytes() * ceil_div(positions, kKeyTile);
}

void Kernels::store_kv(HeadShape shape, std::span<const AttentionSpan> spans, Tensor keys,
                       Tensor values) const {
  const auto store_head = [&](int task) {
    const AttentionSpan& span = spans[task / shape.kv_heads];
    const int head = task % shape.kv_heads;
    const auto own = [&](Tensor all) {
      return all.slice_rows(span.first_row, span.rows).slice_cols(head * shape.dim, shape.dim);
    };
    const KvTiles tiles(dtype_, shape, span.kv, head);
    tiles.store_keys(own(keys), span.first_position);
    tiles.store_values(own(values), span.first_position);
  };
  pool_.run(static_cast<int>(spans.size()) * shape.kv_heads, store_head);
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
