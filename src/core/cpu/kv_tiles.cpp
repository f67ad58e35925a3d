#include "cpu/kv_tiles.h"

#include <algorithm>
#include <bit>

#include "cpu/kernels.h"
#include "cpu/transpose.h"

CLEARHEAD_SIMD_BEGIN
namespace clearhead::cpu::CLEARHEAD_LEVEL {

void KvTiles::store_keys(Tensor keys, int position) const {
  alignas(64) Word pairs[kPanel * kMaxHeadDim / 2];
  if (dtype_ == Dtype::bf16) {
    const Tensor narrow{pairs, keys.rows, depth_ / 2, round_up(depth_ / 2, kLanes)};
    for (int i = 0; i < keys.rows; ++i) row_to_bf16(keys.row(i), dim_, narrow.row(i));
    keys = narrow;
  }
  transpose(keys, keys_of(position) + position % kKeyTile / kPanel * key_panel_ + position % kPanel,
            kPanel);
}

void KvTiles::store_values(Tensor values, int position) const {
  for (int d = 0; d < dim_; d += kLanes) {
    Word* to = values_of(position) + d / kPanel * value_panel_ +
               panel_words(dtype_, position % kKeyTile) + d % kPanel;
    const auto value = [&](int row) {
      return row < values.rows ? load(values.row(row) + d, dim_ - d) : Vec{};
    };
    if (dtype_ == Dtype::f32) {
      for (int row = 0; row < values.rows; ++row, to += kPanel) store(value(row), to);
      continue;
    }
    // An odd position joins the one before it. The last even one gets a zero for a partner, which
    // a product reads before that is stored.
    for (int row = -(position % 2); row < values.rows; row += 2, to += kPanel) {
      store(pair_up(row < 0 ? widen(load(to), 0) : value(row), value(row + 1)), to);
    }
  }
}

void KvTiles::load_position(int position, float* key, float* value) const {
  const auto element = [&](const Word* column, int depth) {
    if (dtype_ == Dtype::f32) return column[std::ptrdiff_t{depth} * kPanel];
    const auto pair = std::bit_cast<uint32_t>(column[std::ptrdiff_t{depth} / 2 * kPanel]);
    return std::bit_cast<float>(depth % 2 == 0 ? pair << 16 : pair & kUpperHalf);
  };
  const int slot = position % kKeyTile;
  for (int d = 0; d < dim_; ++d) {
    key[d] = element(keys_of(position) + slot / kPanel * key_panel_ + slot % kPanel, d);
    value[d] = element(values_of(position) + d / kPanel * value_panel_ + d % kPanel, slot);
  }
}

void Kernels::load_kv(HeadShape shape, const std::byte* store, Tensor keys, Tensor values) const {
  for (int head = 0, col = 0; head < shape.kv_heads; ++head, col += shape.dim) {
    const KvTiles tiles(dtype_, shape, {.kv = const_cast<std::byte*>(store)}, head);
    for (int position = 0; position < keys.rows; ++position)
      tiles.load_position(position, keys.row(position) + col, values.row(position) + col);
  }
}

size_t Kernels::kv_bytes(HeadShape shape, int positions) const {
  return KvTiles(dtype_, shape, {}, 0).tile_bytes() * ceil_div(positions, kKeyTile);
}

void Kernels::store_kv(HeadShape shape, std::span<const AttentionSpan> spans, Tensor keys,
                       Tensor values) const {
  // A task takes whole rows, as memory has them. Its tiles of positions are its own.
  int longest = 1;
  for (const AttentionSpan& span : spans) longest = std::max(longest, span.rows);
  const int parts = std::min(ceil_div(longest, kKeyTile),
                             ceil_div(4 * pool_.threads(), std::max<int>(spans.size(), 1)));
  pool_.run(static_cast<int>(spans.size()) * parts, [&](int task) {
    const AttentionSpan& span = spans[task / parts];
    for (int row = 0, count = 0; row < span.rows; row += count) {
      const int position = span.first_position + row;
      count = std::min(span.rows - row, kPanel - position % kPanel);
      if (position / kKeyTile % parts != task % parts) continue;
      for (int head = 0; head < shape.kv_heads; ++head) {
        const auto own = [&](Tensor all) {
          return all.slice_rows(span.first_row + row, count)
              .slice_cols(head * shape.dim, shape.dim);
        };
        const KvTiles tiles(dtype_, shape, span, head);
        tiles.store_keys(own(keys), position);
        tiles.store_values(own(values), position);
      }
    }
  });
}

}  // namespace clearhead::cpu::CLEARHEAD_LEVEL
CLEARHEAD_SIMD_END
