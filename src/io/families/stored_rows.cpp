#include "families/stored_rows.h"

#include <algorithm>

namespace clearhead {
namespace {

/// Copies rows of the parts, which lie one below the other, in the order that the block wants.
void read_rows(const Slot& slot, const Parts& parts, int first, int count, float* into) {
  for (uint64_t row = first, end = row + count; row < end;) {
    uint64_t stored = stored_row(slot, row);
    uint64_t run = end - row;
    if (slot.layout == Layout::by_head) run = std::min(run, slot.head_dim - row % slot.head_dim);
    size_t part = 0;
    for (; stored >= slot.parts[part].rows; ++part) stored -= slot.parts[part].rows;
    const Wanted& wanted = slot.parts[part];
    run = std::min(run, wanted.rows - stored);
    parts[part]->read((wanted.first_row + stored) * wanted.cols, run * wanted.cols, into);
    into += run * wanted.cols;
    row += run;
  }
}

}  // namespace

int count_rows(const Slot& slot) {
  int rows = 0;
  for (const Wanted& part : slot.parts) rows += static_cast<int>(part.rows);
  return rows;
}

uint64_t stored_row(const Slot& slot, uint64_t row) {
  if (slot.layout != Layout::by_head) return row;
  const uint64_t dim = slot.head_dim;
  const uint64_t third = slot.parts[0].shape[0] / 3;
  return (row % third / dim * 3 + row / third) * dim + row % dim;
}

MatrixSource matrix_source(const Slot& slot, const Parts& parts) {
  const int rows = count_rows(slot);
  const auto cols = static_cast<int>(slot.parts[0].cols);
  const bool transposed = slot.layout == Layout::in_out;
  return {.outputs = transposed ? cols : rows,
          .inputs = transposed ? rows : cols,
          .transposed = transposed,
          .lookup_only = slot.lookup_only,
          .read = [&](int first, int count,
                      float* into) { read_rows(slot, parts, first, count, into); },
          .exact = slot.lookup_only && slot.role != Role::tokens,
          // A router is tiny, and rounding it would change which experts run.
          .format = slot.role == Role::router ? std::optional(Dtype::f32) : std::nullopt};
}

std::vector<float> read_vector(const Slot& slot, const Parts& parts) {
  const int size = count_rows(slot);
  std::vector<float> values(size);
  read_rows(slot, parts, 0, size, values.data());
  return values;
}

}  // namespace clearhead
