#include "probes/capture.h"

#include <algorithm>

namespace clearhead {

Sink array_sink(Array array) {
  return [array = std::move(array)](size_t offset, int rows, int cols,
                                    FunctionRef<void(Tensor)> fill) mutable {
    fill(Tensor::dense(array.data() + offset, rows, cols));
  };
}

void Capture::copy(const Backend& backend, const Slice& slice) {
  const Region& kept = region();
  const int heads = kept.heads();
  const int width = kept.width();
  for (const Region::Stretch stretch : kept.stretches(slice)) {
    if (!point().is_grid()) {
      sink_(size_t{1} * stretch.rank * heads * width, stretch.count, heads * width, [&](Tensor to) {
        for (int rank = 0; rank < heads; ++rank) {
          kept.for_each_column(kept.block(slice, stretch, rank), [&](Tensor from, int column) {
            backend.copy(from, to.slice_cols(rank * width + column, from.cols));
          });
        }
      });
      continue;
    }
    for (int rank = 0; rank < heads; ++rank) {
      const Tensor from = kept.block(slice, stretch, rank);
      if (!from) continue;
      sink_((size_t{1} * rank * kept.positions() + stretch.rank) * width, stretch.count, width,
            [&](Tensor to) {
              backend.copy(from, to);
              if (point().site != Site::attn_scores) return;
              for (int row = 0; row < to.rows; ++row)
                std::fill(to.row(row) + from.cols, to.row(row) + width, kMasked);
            });
    }
  }
}

Array Capture::trimmed(Lengths reached) const {
  const Region& kept = region();
  const std::vector<int>& chosen = kept.where().positions;
  std::vector<size_t> ranks;
  for (int rank = 0; rank < kept.positions(); ++rank) {
    if ((chosen.empty() ? rank : chosen[rank]) < reached.positions(point())) ranks.push_back(rank);
  }
  // A grid is a table of rows for each head; all else is one table.
  const bool grid = point().is_grid();
  const size_t tables = grid ? kept.heads() : 1;
  const size_t stride = size_t{1} * kept.width() * (grid ? 1 : kept.heads());
  const size_t cols = grid ? reached.keys(point()) : stride;
  Array result(kept.arrange(ranks.size(), kept.heads(), grid ? cols : kept.width()));
  float* to = result.data();
  for (size_t table = 0; table < tables; ++table) {
    for (const size_t rank : ranks)
      to = std::copy_n(array_.data() + (table * kept.positions() + rank) * stride, cols, to);
  }
  return result;
}

double count_floats(const std::vector<Region>& regions) {
  double floats = 0;
  for (const Region& region : regions)
    floats += static_cast<double>(region.positions()) * region.heads() * region.width();
  return floats;
}

}  // namespace clearhead
