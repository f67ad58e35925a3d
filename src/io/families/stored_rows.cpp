#include "families/stored_rows.h"

#include <algorithm>

namespace clearhead {
namespace {

/// Copies rows of the parts, which lie one below the other, in the order that the block wants.
void read_rows(const Slot& slot, const Parts& parts, int first, int count, float* into) {
  const uint64_t cols = slot.matrix != nullptr ? parts[0]->shape[1] : 1;
  for (uint64_t row = first, end = row + count; row < end;) {
    uint64_t stored = stored_row(slot, row);
    uint64_t run = end - row;
    if (slot.layout == Layout::by_head) run = std::min(run, slot.head_dim - row % slot.head_dim);
    auto part = parts.begin();
    for (; stored >= (*part)->elements / cols; ++part) stored -= (*part)->elements / cols;
    run = std::min(run, (*part)->elements / cols - stored);
    (*part)->read(stored * cols, run * cols, into);
    into += run * cols;
    row += run;
  }
}

}  // namespace

uint64_t stored_row(const Slot& slot, uint64_t row) {
  if (slot.layout != Layout::by_head) return row;
  const uint64_t dim = slot.head_dim;
  const uint64_t third = slot.parts[0].shape[0] / 3;
  return (row % third / dim * 3 + row / third) * dim + row % dim;
}

MatrixSource matrix_source(const Slot& slot, const Parts& parts) {
  int rows = 0;
  for (const StoredTensor* part : parts) rows += static_cast<int>(part->shape[0]);
  const auto cols = static_cast<int>(parts[0]->shape[1]);
  const bool transposed = slot.layout == Layout::in_out;
  return {.outputs = transposed ? cols : rows,
          .inputs = transposed ? rows : cols,
          .transposed = transposed,
          .lookup_only = slot.lookup_only,
          .read = [&](int first, int count,
                      float* into) { read_rows(slot, parts, first, count, into); },
          .exact = slot.lookup_only && slot.role != Role::tokens};
}

std::vector<float> read_vector(const Slot& slot, const Parts& parts) {
  int size = 0;
  for (const StoredTensor* part : parts) size += static_cast<int>(part->elements);
  std::vector<float> values(size);
  read_rows(slot, parts, 0, size, values.data());
  return values;
}

}  // namespace clearhead
